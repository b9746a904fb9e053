#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/hopper/ring.hpp"
#include "weft/device/gemm/hopper/senders.hpp"
#include "weft/device/gemm/hopper/wgmma.hpp"
#include "weft/device/gemm/sink.hpp"

// How a block of the Hopper main loop divides its warps and its shared memory:
//
//   loader --stages--> two multipliers --outbox--> senders --> peers
//
// The multipliers stop only to put a finished tile in the outbox. All that follows, waits for
// peers included, falls to the senders while the next tile is being multiplied.

namespace weft::device::inline nvidia::hopper {

inline constexpr int warp_lanes = 32;
inline constexpr int warpgroup_lanes = 128;
inline constexpr int multipliers = 2;
inline constexpr int multiplier_lanes = multipliers * warpgroup_lanes;
inline constexpr int block_lanes = 384;  // With more, a lane has too few registers for a wgmma.

inline constexpr int tile_rows = multipliers * box_side;
inline constexpr int tile_columns = 256;
inline constexpr int stage_count = 3;
inline constexpr int outbox_row_bytes = 512;
inline constexpr int outbox_pitch = Extent{1, outbox_row_bytes}.pitch();
/// The spare rows let up to nine ranks' slices, each rounded up, lie side by side.
inline constexpr int outbox_rows = tile_rows + 8;

/// Between the multipliers and the last warp, which is the loader.
using Senders = SenderWarps<multiplier_lanes, outbox_rows * outbox_pitch>;
static_assert(CopyEngineTeam<Senders>);
static_assert(multiplier_lanes + Senders::lanes + warp_lanes == block_lanes);

/// TMA descriptors of A and of B's transpose, with boxes of 64x64.
struct OperandMaps {
  CUtensorMap a;
  CUtensorMap b;
};

struct alignas(1024) Box {
  std::array<std::byte, box_bytes> bytes;
};

/// 64 of K for one tile.
struct Stage {
  std::array<Box, tile_rows / box_side> a;
  std::array<Box, tile_columns / box_side> b;
};

struct TileVectors {
  std::array<Affine, tile_rows> rows;
  std::array<Affine, tile_columns> columns;
};

using StageRing = Ring<stage_count>;
using Handover = Ring<1>;

struct Shared {
  std::array<Stage, stage_count> stages;
  std::array<std::array<std::byte, outbox_pitch>, outbox_rows> outbox;
  std::array<TileVectors, 2> vectors;  // Alternate, so that one barrier per tile is enough.
  Sink<Senders>::Shared sink;
  StageRing stage_ring;
  Handover outbox_ring;
  std::uint64_t pulled;
};

/// A block may be one of a cluster of two, whose tiles have the same columns. Each then loads half
/// of B for both, which takes a third off the traffic from L2.
WEFT_DEVICE std::uint32_t cluster_size() { return cuda::ptx::get_sreg_cluster_nctarank(); }
WEFT_DEVICE std::uint32_t cluster_rank() { return cuda::ptx::get_sreg_cluster_ctarank(); }

WEFT_DEVICE int team_index() { return static_cast<int>(blockIdx.x); }

WEFT_DEVICE int stages_per_tile(const GemmJob& job) {
  return static_cast<int>(ceil_div<Index>(job.source.a.columns, box_side));
}

}  // namespace weft::device::inline nvidia::hopper
