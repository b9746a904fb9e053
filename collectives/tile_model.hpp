#pragma once

#include <optional>

#include "collectives/gemm_plan.hpp"

// Picks a GPU's tile, and the split of K, by estimating what each would take on Hopper.

namespace weft {

/// Whether Hopper multiplies such a tile transposed, which spares it padding the rows to 128.
bool is_swapped(Shape tile, int element_bytes, bool gated);

/// Of results; at most `most_columns` of B go into it.
Shape quickest_tile(const Machine& machine, const ProductSizes& sizes, Index most_columns);

/// For this rank's own K. It is as near to `wish` as fits, if there is one.
int quickest_split(const Machine& machine, const device::GemmJob& job, std::optional<int> wish);

}  // namespace weft
