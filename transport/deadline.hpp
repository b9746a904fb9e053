#pragma once

#include <poll.h>

#include <chrono>
#include <span>

namespace weft {

using Deadline = std::chrono::steady_clock::time_point;

/// A timeout of zero never ends.
inline Deadline deadline_after(std::chrono::milliseconds timeout) {
  const bool endless = timeout.count() <= 0 || timeout > std::chrono::years(100);
  return endless ? Deadline::max() : Deadline::clock::now() + timeout;
}

/// False if the deadline comes before any of the events.
inline bool poll_until(std::span<pollfd> polls, Deadline deadline) {
  constexpr int slice_ms = 100;
  while (poll(polls.data(), polls.size(), slice_ms) <= 0) {
    if (Deadline::clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace weft
