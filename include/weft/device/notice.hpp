#pragma once

#include <cstdint>

#include "weft/device/put_ring.hpp"
#include "weft/device/view.hpp"

// Signals, as the host knows them too.

namespace weft::device {

/// A word in the heap that ranks change and its own rank waits for. The heap does not zero it.
using Signal = std::uint64_t;

/// What is done to a rank's copy of a signal.
struct Notice {
  Symmetric<Signal> signal;
  Signal value = 1;
  Update update = Update::set;
};

inline constexpr int any_rank = -1;

}  // namespace weft::device
