#pragma once

#include <cuda/ptx>

#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// Has TMA copy a box, with zeros beyond the operand's edges, to this block or to both of a pair.
template <Major Layout>
WEFT_DEVICE void load_box(Box& box, const CUtensorMap& map, int mn, int k, std::uint64_t* barrier,
                          bool to_both) {
  namespace ptx = cuda::ptx;
  const std::int32_t at[] = {Layout == Major::k ? k : mn, Layout == Major::k ? mn : k};  // NOLINT
  if (to_both) {
    const std::uint16_t both = 0b11;
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, &box, &map, at, barrier, both);
  } else {
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, &box, &map, at, barrier);
  }
}

/// One lane keeps the stages full, running ahead into the next tile.
template <Major A, Major B>
WEFT_DEVICE void load_operands(const GemmJob& job, const OperandMaps& maps, Shared& shared) {
  constexpr int b_boxes = tile_columns / box_side;
  const bool paired = cluster_size() == 2;
  const int first_b_box = static_cast<int>(cluster_rank()) * b_boxes / 2;
  StageRing::Position at;
  job.schedule.for_each_tile(team_index(), [&](const Rect& tile) {
    const auto row = static_cast<int>(tile.row);
    const auto column = static_cast<int>(tile.column);
    WEFT_NO_UNROLL
    for (int step = 0; step < stages_per_tile(job); ++step, at.advance()) {
      shared.stage_ring.await_empty(at);
      std::uint64_t* barrier = shared.stage_ring.expect_bytes(at, sizeof(Stage));
      Stage& stage = shared.stages[at.slot];
      const int k = step * box_side;
      WEFT_UNROLL
      for (int i = 0; i < multipliers; ++i) {
        load_box<A>(stage.a[i], maps.a, row + i * box_side, k, barrier, false);
      }
      for (int i = first_b_box; i < (paired ? first_b_box + b_boxes / 2 : b_boxes); ++i) {
        load_box<B>(stage.b[i], maps.b, column + i * box_side, k, barrier, paired);
      }
    }
  });
  // The block must outlive its partner's last arrivals on its barriers.
  for (int i = 0; i < stage_count; ++i, at.advance()) shared.stage_ring.await_empty(at);
}

}  // namespace weft::device::inline nvidia::hopper
