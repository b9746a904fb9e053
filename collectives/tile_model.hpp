#pragma once

#include <optional>

#include "collectives/gemm_plan.hpp"

// Picks a GPU's tile, who shares its loads, and the split of K, by estimating what each would take
// on Hopper.

namespace weft {

/// The shared memory in which a Hopper block can receive other blocks' sums.
inline constexpr int lending_room = 215 << 10;

/// Whether Hopper multiplies such a tile transposed, which spares it padding the rows to 128.
bool is_swapped(Shape tile, int element_bytes, bool gated);

/// How many of a rank's blocks can be resident if they form clusters of this size.
int resident_blocks(const Machine& machine, int cluster);

/// Of results; at most `most_columns` of B go into it.
Shape quickest_tile(const Machine& machine, const ProductSizes& sizes, Index most_columns);

/// What a product takes with its quickest tile.
double product_cycles(const Machine& machine, const ProductSizes& sizes);

/// For Schedule::sharers.
Shape quickest_sharers(const Machine& machine, const ProductSizes& sizes, Shape tile);

/// For this rank's own K. It is as near to `wish` as fits, if there is one.
int quickest_split(const Machine& machine, const device::GemmJob& job, std::optional<int> wish);

}  // namespace weft
