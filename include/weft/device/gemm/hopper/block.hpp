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
  int loaded_bytes;
  int stages;
  int narrow_stages;
  int narrow_steps;
  int early_steps;  ///< Of B, which are fetched into L2 before A can be read.
  int outbox_pitch;
  int outbox_bytes;
  int parts;  ///< The store tiles of a tile.
  /// The block is one of a cluster of two. Where their tiles have the same columns, each loads half
  /// of B for both, which takes a third off the traffic from L2.
  bool paired;
  bool shares_a;          ///< Instead, since there is only one row of tiles.
  bool swapped;           ///< See Step.
  bool has_single_boxes;  ///< Of each operand, for each block.
  bool b_streams;         ///< It is read once, and should not push all else out of L2.
  bool admits_successor;  ///< The next kernel may start early: this one waits for no peer's blocks.

  [[nodiscard]] constexpr bool widens() const { return narrow_steps < steps; }
};

struct Operands {
  CUtensorMap a;
  CUtensorMap shards;  ///< Of A again, with the shards of its weave as a third dimension.
  CUtensorMap b;       ///< Of its transpose.
  BlockPlan plan;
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
  std::uint64_t partial_sums;  ///< Ready in the helpers, or, in a helper, taken.

  [[nodiscard]] WEFT_DEVICE Rows outbox(const BlockPlan& plan) {
    return {pool.data() + pool_bytes - plan.outbox_bytes, plan.outbox_pitch};
  }

  /// For each of the senders, after each store tile. A partner's loader fills these stages too.
  WEFT_DEVICE void return_outbox(const BlockPlan& plan) {
    __syncwarp();
    PairedBarriers(&outbox_returns, plan.paired).arrive(0);
  }
  WEFT_DEVICE void await_outbox_return(int tile) { await_phase(outbox_returns, tile % 2); }
};
static_assert(sizeof(Shared) <= 227 << 10);

/// What a block does of its team's work. A team that splits K is a cluster, whose first block also
/// adds up the others' sums and sends the tile.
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

/// Where a box of B begins, counted from the tile's first column.
WEFT_DEVICE int column_of_box(const GemmJob& job, int box) {
  if (!job.epilogue.gated()) return box * box_side;
  return box / 2 * box_side + box % 2 * static_cast<int>(job.epilogue.gate_offset);
}

}  // namespace weft::device::inline nvidia::hopper
