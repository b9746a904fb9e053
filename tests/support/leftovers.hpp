#pragma once

#include <gtest/gtest.h>
#include <malloc.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace test {

/// Whether the condition comes to hold within five seconds.
template <class Condition>
bool eventually(const Condition& condition) {
  for (int tries = 0; tries < 500; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

/// Counts the process's descriptors, threads and memory.
class Leftovers {
 public:
  /// Whether there are no more than at the start. A thread may take a moment to end.
  [[nodiscard]] testing::AssertionResult none() const {
    const auto are_gone = [&] {
      const Leftovers now;
      return now.descriptors_ <= descriptors_ && now.threads_ <= threads_;
    };
    if (eventually(are_gone)) return testing::AssertionSuccess();
    const Leftovers now;
    return testing::AssertionFailure() << now.descriptors_ - descriptors_ << " descriptors and "
                                       << now.threads_ - threads_ << " threads are left";
  }

  /// Whether no more shared memory is mapped than at the start, and hardly more is taken by malloc.
  [[nodiscard]] testing::AssertionResult no_memory() const {
    const Leftovers now;
    return testing::AssertionResult(now.shared_ <= shared_ &&
                                    now.malloced_ <= malloced_ + (256 << 10))
           << now.shared_ - shared_ << " mappings and " << now.malloced_ - malloced_ << " bytes";
  }

 private:
  static std::ptrdiff_t shared_mappings() {
    std::ptrdiff_t count = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      count += line.find("memfd:weft") != std::string::npos ? 1 : 0;
    }
    return count;
  }

  static std::ptrdiff_t entries(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::ptrdiff_t descriptors_ = entries("/proc/self/fd");
  std::ptrdiff_t threads_ = entries("/proc/self/task");
  std::ptrdiff_t shared_ = shared_mappings();
  std::ptrdiff_t malloced_ = static_cast<std::ptrdiff_t>(mallinfo2().uordblks);
};

}  // namespace test
