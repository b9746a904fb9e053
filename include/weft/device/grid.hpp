#pragma once

#include "weft/shape.hpp"

namespace weft::device {

/// How a GPU's kernel is launched.
struct Grid {
  int teams;
  int lanes;
  Index shared_bytes = 0;
  /// May start while the previous kernel ends, and so must begin with await_previous_kernel.
  bool overlaps = false;
  int cluster = 0;  ///< Its blocks, on Hopper; 0 for none.
};

}  // namespace weft::device
