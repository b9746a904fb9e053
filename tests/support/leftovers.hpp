#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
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

/// Counts the process's descriptors and threads.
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

 private:
  static std::ptrdiff_t entries(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::ptrdiff_t descriptors_ = entries("/proc/self/fd");
  std::ptrdiff_t threads_ = entries("/proc/self/task");
};

}  // namespace test
