#pragma once

#include "weft/export.hpp"

namespace weft {

/// Between these two, this thread's plain collectives, sends and receives are checked and kept.
/// The outermost `group_end` starts them, on any number of communicators and streams. Small
/// collectives then share a launch, and all sends and receives progress together.
///
/// Ranks must group their collectives alike, and no call may use the output of another in its
/// group. Communicators and buffers must live until the end. Fused operations cannot be grouped.
WEFT_API void group_start();
WEFT_API void group_end();

/// Ends the innermost group, and forgets the calls that were made in it.
WEFT_API void group_cancel() noexcept;

/// Runs `calls` as a group. If it throws, none of them is started.
template <class Calls>
void group(const Calls& calls) {
  group_start();
  try {
    calls();
  } catch (...) {
    group_cancel();
    throw;
  }
  group_end();
}

}  // namespace weft
