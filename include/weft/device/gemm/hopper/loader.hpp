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

template <Major Layout>
WEFT_DEVICE void prefetch_box(const CUtensorMap& map, int mn, int k) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map),
               "r"(Layout == Major::k ? k : mn), "r"(Layout == Major::k ? mn : k));
}

/// Three stages cannot hide a miss in L2 while peers are storing tiles, so boxes are fetched into
/// L2 well ahead. Neighbouring tiles share them and take turns: fetching each box from every tile
/// costs more than it gains.
inline constexpr int prefetch_steps = 5;
inline constexpr int prefetch_turns = 4;

/// One lane keeps the stages full, running ahead into the next tile.
template <Major A, Major B>
WEFT_DEVICE void load_operands(const GemmJob& job, const OperandMaps& maps, Shared& shared) {
  constexpr int b_boxes = tile_columns / box_side;
  const bool paired = cluster_size() == 2;
  const int first_b_box = static_cast<int>(cluster_rank()) * b_boxes / 2;
  const int end_b_box = paired ? first_b_box + b_boxes / 2 : b_boxes;
  const int steps = stages_per_tile(job);
  StageRing::Position at;
  job.schedule.for_each_tile(team_index(), [&](const Rect& tile) {
    const auto row = static_cast<int>(tile.row);
    const auto column = static_cast<int>(tile.column);
    const auto for_a = [&](const auto& visit) {
      WEFT_UNROLL
      for (int i = 0; i < multipliers; ++i) visit(i, row + i * box_side);
    };
    const auto for_b = [&](const auto& visit) {
      for (int i = first_b_box; i < end_b_box; ++i) visit(i, column + i * box_side);
    };
    WEFT_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.advance()) {
      shared.stage_ring.await_empty(at);
      std::uint64_t* barrier = shared.stage_ring.expect_bytes(at, sizeof(Stage));
      Stage& stage = shared.stages[at.slot];
      const int k = step * box_side;
      for_a([&](int i, int m) { load_box<A>(stage.a[i], maps.a, m, k, barrier, false); });
      for_b([&](int i, int n) { load_box<B>(stage.b[i], maps.b, n, k, barrier, paired); });

      if (step + prefetch_steps >= steps) continue;
      const int ahead = k + prefetch_steps * box_side;
      if ((step + column / tile_columns) % prefetch_turns == 0) {
        for_a([&](int, int m) { prefetch_box<A>(maps.a, m, ahead); });
      }
      if ((step + row / (2 * tile_rows)) % prefetch_turns == 0) {
        for_b([&](int, int n) { prefetch_box<B>(maps.b, n, ahead); });
      }
    }
  });
  // The block must outlive its partner's last arrivals on its barriers.
  for (int i = 0; i < stage_count; ++i, at.advance()) shared.stage_ring.await_empty(at);
}

}  // namespace weft::device::inline nvidia::hopper
