#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "src/text.hpp"

namespace weft {

/// Times consecutive phases, for the log.
class Stopwatch {
 public:
  void lap(const char* phase) {
    const Clock::time_point now = Clock::now();
    const std::chrono::duration<double, std::milli> taken = now - std::exchange(last_, now);
    laps_ += concat(laps_.empty() ? "" : ", ", phase, ' ', taken.count(), " ms");
  }

  [[nodiscard]] const std::string& laps() const { return laps_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_ = Clock::now();
  std::string laps_;
};

}  // namespace weft
