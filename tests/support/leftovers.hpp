#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <thread>

namespace test {

/// Counts the process's descriptors and threads.
class Leftovers {
 public:
  /// Whether there are no more than at the start. A thread may take a moment to end.
  [[nodiscard]] testing::AssertionResult none() const {
    for (int tries = 0; tries < 500; ++tries) {
      const Leftovers now;
      if (now.descriptors_ <= descriptors_ && now.threads_ <= threads_) {
        return testing::AssertionSuccess();
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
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
