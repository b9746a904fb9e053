#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/divisor.hpp"
#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/fused.hpp"
#include "weft/device/gemm/hopper/ring.hpp"
#include "weft/device/gemm/hopper/senders.hpp"
#include "weft/device/gemm/hopper/tma.hpp"
#include "weft/device/gemm/hopper/wgmma.hpp"

// How a block of the Hopper main loop divides its warps and its shared memory:
//
//   loader --stages--> one or two multipliers --outbox--> senders <--> peers
//
// The multipliers stop only to put a finished tile in the outbox. All that follows, waits for
// peers included, falls to the senders while the next tile is being multiplied.
//
// The outbox overlaps the last stages. So a tile that follows another takes its first steps in a
// *narrow* ring without them, which widens once the senders have returned the outbox.

namespace weft::device::inline nvidia::hopper {

inline constexpr int warp_lanes = 32;
inline constexpr int warp_rows = 16;
inline constexpr int warpgroup_lanes = 128;
inline constexpr int warpgroup_warps = warpgroup_lanes / warp_lanes;
inline constexpr int multiplier_lanes = 2 * warpgroup_lanes;
inline constexpr int block_lanes = 384;  // With more, a lane has too few registers for a wgmma.

inline constexpr int most_rows = 2 * box_side;
inline constexpr int most_boxes = 4;
inline constexpr int most_stages = 24;
inline constexpr int outbox_row_bytes = 512;
/// These let up to nine ranks' slices, each rounded up, lie side by side.
inline constexpr int spare_outbox_rows = 8;

/// A lane lends its sums in batches of so many.
inline constexpr int lent_batch = 16;

/// Between the multipliers and the last warp, which is the loader.
using Senders = SenderWarps<multiplier_lanes>;
static_assert(CopyEngineTeam<Senders>);
static_assert(multiplier_lanes + Senders::lanes + warp_lanes == block_lanes);

/// The sizes that follow from a product's tile. A stage is 64 of K: A's rows, then boxes of B.
struct BlockPlan {
  Boxes a;  ///< A run is a strip of the weave.
  Boxes b;  ///< If gated, a run is a box of gates and one of what they multiply.
  Divisor strips;
  /// A tile that begins before this row of each shard gets all its strips in one box, which spares
  /// the loader 100 cycles for each.
  int one_box_rows;
  Divisor split;
  int steps;
  int multipliers;
  int width;               ///< The columns of B that are multiplied.
  int instruction;         ///< The number of a Step.
  std::uint64_t a_layout;  ///< For `describe`.
  int a_step_bytes;
  int stage_bytes;
  int stages;
  int narrow_stages;
  int narrow_steps;
  int early_steps;  ///< Of B, which are fetched into L2 before A can be read.
  int outbox_pitch;
  int outbox_bytes;
  int parts;  ///< The store tiles of a tile.
  /// A cluster has teams whose tiles lie `down` below and `across` beside each other. Each loads a
  /// part of B for all in its column, and a part of A for all in its row.
  Divisor down;
  int across;
  std::uint16_t column_mask;  ///< The ranks of the blocks in the cluster's first column.
  std::uint16_t row_mask;     ///< And in its first row.
  int live_warps;             ///< The multipliers' warps that have a part of the result.
  Divisor owned_warps;        ///< By each block that owns any; see SplitSum.
  int lent_sums;              ///< Of a lane.
  int lent_bytes;             ///< Of a warp.
  /// Each block stores a piece of its team's only tile, and nothing else is to be done.
  bool stores_pieces;
  Axis pieces_along;
  int piece_extent;
  bool outbox_overlaps;   ///< The last stages, or sums that were lent.
  bool may_straddle;      ///< Two tiles that should lie below each other may be in two columns.
  bool swapped;           ///< See Step.
  bool has_single_boxes;  ///< Of each operand, for each block.
  bool b_streams;         ///< It is read once, and should not push all else out of L2.
  bool admits_successor;  ///< The next kernel may start early: this one waits for no peer's blocks.

  [[nodiscard]] constexpr int sharers() const { return down.value() * across; }
  [[nodiscard]] constexpr int cluster() const { return sharers() * split.value(); }
  [[nodiscard]] constexpr bool widens() const { return narrow_steps < steps; }
};

/// The blocks that fill each other's stages: those of a cluster that have the same part of K.
WEFT_DEVICE Blocks sharers_of(const BlockPlan& plan, int part) {
  return {part, plan.split.value(), plan.sharers()};
}

/// An operand's tensor maps, for whole boxes and for the one at its edge.
struct Maps {
  CUtensorMap whole;
  CUtensorMap edge;
};

struct Operands {
  Maps a;
  CUtensorMap shards;  ///< Of A again, with the shards of its weave as a third dimension.
  Maps b;              ///< Of its transpose.
  BlockPlan plan;
};

struct Parameters {
  Operands operands;
  GemmJob job;
};

struct TileVectors {
  std::array<Affine, most_rows> rows;
  std::array<Affine, std::size_t{most_boxes} * box_side> columns;
};

using StageRing = Ring<most_stages>;
using Handover = Ring<1>;

struct alignas(1024) Shared {
  static constexpr int pool_bytes = 215 << 10;

  std::array<std::byte, pool_bytes> pool;  ///< The stages from its start; the outbox at its end.
  std::array<TileVectors, 2> vectors;      ///< Alternate, so that one barrier per tile is enough.
  FusedShared<Senders> fused;
  StageRing stage_ring;
  Handover outbox_ring;
  std::uint64_t outbox_returns;
  std::uint64_t pulled;
  std::uint64_t stages_read;  ///< By all blocks of a team that splits K.
  std::uint64_t lent;         ///< Counts the bytes of the others' sums.

  [[nodiscard]] WEFT_DEVICE Rows outbox(const BlockPlan& plan) {
    return {pool.data() + pool_bytes - plan.outbox_bytes, plan.outbox_pitch};
  }

  /// For each of the senders, after each store tile. A partner's loader fills these stages too.
  WEFT_DEVICE void return_outbox(const BlockPlan& plan) {
    __syncwarp();
    ClusterBarriers(&outbox_returns, sharers_of(plan, 0)).arrive(0);
  }
  WEFT_DEVICE void await_outbox_return(int tile) { await_phase(outbox_returns, tile % 2); }
};
static_assert(sizeof(Shared) <= 227 << 10);

/// What a block does of its team's work. The blocks of a team that splits K are in one cluster.
struct Role {
  int team;
  int part;
  int first_step;
  int end_step;

  WEFT_DEVICE explicit Role(const BlockPlan& plan)
      : team(plan.split.quotient(static_cast<int>(blockIdx.x))),
        part(plan.split.remainder(static_cast<int>(blockIdx.x))),
        first_step(plan.split.quotient(plan.steps * part)),
        end_step(plan.split.quotient(plan.steps * (part + 1))) {}
};

/// threadIdx.x, read anew each time: addresses that were kept from tile to tile would spill.
WEFT_DEVICE int multiplier_lane() {
  unsigned index = 0;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return static_cast<int>(index % multiplier_lanes);
}

/// The first of a tile's columns that a swapped multiplier's warp has.
WEFT_DEVICE int swapped_column(int warp) {
  return warp / warpgroup_warps * 2 * box_side + warp % warpgroup_warps * warp_rows;
}

/// Where a box of B begins, counted from the tile's first column.
WEFT_DEVICE int column_of_box(const GemmJob& job, int box) {
  if (!job.epilogue.gated()) return box * box_side;
  return box / 2 * box_side + box % 2 * static_cast<int>(job.epilogue.gate_offset);
}

}  // namespace weft::device::inline nvidia::hopper
