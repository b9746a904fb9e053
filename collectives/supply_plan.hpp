#pragma once

#include <optional>

#include "collectives/gemm_plan.hpp"

// How the ranks' parts of A are brought together. These are pure functions of shared values.

namespace weft {

struct SupplySizes {
  device::Weave rows;   ///< Of the largest A that any rank multiplies.
  Index columns;        ///< Likewise.
  Index share_columns;  ///< The most that one rank sends another.
  Index staging_bytes;
  std::optional<bool> packets{};  ///< A wish.
};

/// The elements from one row of A to the next in the staging memory.
Index staged_pitch(Index columns);

/// How many rows of each shard fit the staging memory at once.
Index staged_rows(const SupplySizes& sizes);

/// Whether so many fit the porch.
bool fits_porch(const SupplySizes& sizes, Index rows);

/// How many of those one launch takes, if at least a turn fits.
Index rows_per_launch(const Machine& machine, const SupplySizes& sizes);

/// Stages and channels for a launch that takes `length` rows of each shard. The caller adds what
/// is its own.
device::Supply plan_supply(const Machine& machine, const SupplySizes& sizes, Index length);

}  // namespace weft
