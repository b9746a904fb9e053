#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/fused.hpp"
#include "weft/device/gemm/hopper/ring.hpp"
#include "weft/device/gemm/hopper/senders.hpp"
#include "weft/device/gemm/hopper/wgmma.hpp"

// How a block of the Hopper main loop divides its warps and its shared memory:
//
//   loader --stages--> one or two multipliers --outbox--> senders <--> peers
//
// The multipliers stop only to put a finished tile in the outbox. All that follows, waits for
// peers included, falls to the senders while the next tile is being multiplied.

namespace weft::device::inline nvidia::hopper {

inline constexpr int warp_lanes = 32;
inline constexpr int warpgroup_lanes = 128;
inline constexpr int multiplier_lanes = 2 * warpgroup_lanes;
inline constexpr int block_lanes = 384;  // With more, a lane has too few registers for a wgmma.

inline constexpr int most_rows = 2 * box_side;
inline constexpr int most_boxes = 4;
inline constexpr int most_stages = 12;
inline constexpr int outbox_row_bytes = 512;
/// These let up to nine ranks' slices, each rounded up, lie side by side.
inline constexpr int spare_outbox_rows = 8;

/// Between the multipliers and the last warp, which is the loader.
using Senders = SenderWarps<multiplier_lanes>;
static_assert(CopyEngineTeam<Senders>);
static_assert(multiplier_lanes + Senders::lanes + warp_lanes == block_lanes);

/// The sizes that follow from a product's tile. A stage is 64 of K: A's rows, then boxes of B.
struct BlockPlan {
  Major a_major;
  Major b_major;
  int multipliers;
  int a_box_rows;
  int a_strips;
  int a_boxes_per_strip;
  int a_bytes;
  std::uint64_t a_layout;  ///< For `describe`.
  int a_step_bytes;
  int b_boxes;  ///< If gated, each box of gates is followed by what they multiply.
  int b_offset;
  int stage_bytes;
  int loaded_bytes;
  int stages;
  int outbox_pitch;
  int outbox_bytes;
  /// The block is one of a cluster of two, whose tiles have the same columns. Each loads half of B
  /// for both, which takes a third off the traffic from L2.
  bool paired;
};

struct Operands {
  CUtensorMap a;
  CUtensorMap b;  ///< Of its transpose.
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
  Senders::Help errands;
  StageRing stage_ring;
  Handover outbox_ring;
  std::uint64_t pulled;
  std::uint64_t partial_sums;  ///< Ready in the helpers, or, in a helper, taken.

  [[nodiscard]] WEFT_DEVICE Rows outbox(const BlockPlan& plan) {
    return {pool.data() + pool_bytes - plan.outbox_bytes, plan.outbox_pitch};
  }
};
static_assert(sizeof(Shared) <= 227 << 10);

/// What a block does of its team's work. A team that splits K is a cluster, whose first block also
/// adds up the others' sums and has the senders.
struct Role {
  int team;
  int part;
  int first_step;
  int end_step;

  WEFT_DEVICE explicit Role(const GemmJob& job)
      : team(static_cast<int>(blockIdx.x) / job.schedule.split),
        part(static_cast<int>(blockIdx.x) % job.schedule.split),
        first_step(step_at(job, part)),
        end_step(step_at(job, part + 1)) {}

 private:
  WEFT_DEVICE static int step_at(const GemmJob& job, int part) {
    const auto steps = static_cast<int>(ceil_div<Index>(job.source.a.columns, box_side));
    return steps * part / job.schedule.split;
  }
};

/// Where a box of B begins, counted from the tile's first column.
WEFT_DEVICE int column_of_box(const GemmJob& job, int box) {
  if (!job.epilogue.gated()) return box * box_side;
  return box / 2 * box_side + box % 2 * static_cast<int>(job.schedule.product.columns);
}

WEFT_DEVICE std::uint32_t cluster_rank() { return cuda::ptx::get_sreg_cluster_ctarank(); }

}  // namespace weft::device::inline nvidia::hopper
