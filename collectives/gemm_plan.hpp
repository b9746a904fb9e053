#pragma once

#include <optional>

#include "src/machine.hpp"
#include "weft/device/gemm/schedule.hpp"
#include "weft/shape.hpp"

// How products run. These are pure functions of values that all ranks share.

namespace weft {

inline constexpr Shape largest_store_tile{128, 256};

struct ProductSizes {
  Shape product;  ///< The largest that any rank computes.
  int element_bytes;
  std::optional<Shape> store_tile;
};

/// The schedule of a rank that has the largest product and no rotation.
device::Schedule plan_tiles(const Machine& machine, const ProductSizes& sizes);

/// Makes each rank begin at another's share of `axis`.
device::Schedule rotated(device::Schedule schedule, Axis axis, int rank, int ranks);

/// Whether teams 2i and 2i + 1 always work on the same columns, equally often.
bool teams_pair_up(const device::Schedule& schedule);

}  // namespace weft
