#pragma once

#include <cuda/ptx>

#include <algorithm>
#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// A warp that keeps the stages full, running ahead into the next tile. Each lane looks after one
/// box of a stage, so a step needs no arithmetic. TMA supplies zeros beyond an operand's edges.
class Loader {
 public:
  WEFT_DEVICE Loader(const GemmJob& job, const Operands& operands, Role role, Shared& shared)
      : job_(job), plan_(operands.plan), role_(role), shared_(shared), box_(own_box(operands)) {}

  WEFT_DEVICE void run() {
    job_.schedule.for_each_tile(role_.team, [&](const Rect& tile) WEFT_INLINED { load(tile); });
    // The block must outlive its partner's last arrivals on its barriers.
    for (int i = 0; plan_.paired && i < plan_.stages; ++i, at_.advance(plan_.stages)) {
      shared_.stage_ring.await_empty(at_);
    }
  }

 private:
  /// Few stages cannot hide a miss in L2 while peers are storing tiles, so boxes are fetched into
  /// L2 well ahead. Neighbouring tiles share them and take turns: fetching each box from every tile
  /// costs more than it gains.
  static constexpr int prefetch_steps = 5;
  static constexpr int prefetch_turns = 4;
  /// How much of B is fetched into L2 while the first of A is on its way.
  static constexpr int early_boxes = 24;

  struct Box {
    const CUtensorMap* map;  ///< Null if the lane has none.
    bool of_b;
    Major major;
    int offset;  ///< In a stage.
    int first;   ///< Its row or column, from the tile's.
  };

  WEFT_DEVICE static int lane() { return static_cast<int>(threadIdx.x) % warp_lanes; }

  /// Of a pair, each block takes every other box of B.
  [[nodiscard]] WEFT_DEVICE Box own_box(const Operands& operands) const {
    const int of_b = lane() - plan_.a_strips * plan_.a_boxes_per_strip;
    if (of_b < 0) {
      const int strip =
          lane() / plan_.a_boxes_per_strip * static_cast<int>(job_.source.weave.stride);
      return {&operands.a, false, plan_.a_major, lane() * plan_.a_box_rows * box_row_bytes,
              strip + lane() % plan_.a_boxes_per_strip * plan_.a_box_rows};
    }
    const int box = plan_.paired ? 2 * of_b + static_cast<int>(cluster_rank()) : of_b;
    if (box >= plan_.b_boxes) return {};
    return {&operands.b, true, plan_.b_major, plan_.b_offset + box * box_bytes,
            column_of_box(job_, box)};
  }

  WEFT_DEVICE void load(const Rect& tile) {
    const auto row = static_cast<int>(tile.row);
    const auto column = static_cast<int>(tile.column);
    const int mn = box_.first + (box_.of_b ? column : row / plan_.a_strips);
    const int turn = box_.of_b ? row / (2 * static_cast<int>(tile.rows))
                               : column / static_cast<int>(tile.columns);
    const int last_prefetch = plan_.stages < prefetch_steps ? role_.end_step - prefetch_steps : 0;
    int next_wait = job_.is_supplied() ? role_.first_step : role_.end_step;
    if (job_.is_supplied() && stages_in_ == 0 && box_.of_b) prefetch_early(mn);
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < role_.end_step; ++step, at_.advance(plan_.stages)) {
      if (step == next_wait) next_wait = await_a(tile, step);
      shared_.stage_ring.await_empty(at_);
      if (lane() == 0) shared_.stage_ring.expect_bytes(at_, plan_.loaded_bytes);
      __syncwarp();
      if (box_.map != nullptr) {
        load_box(mn, step);
        if (step < last_prefetch && (step + turn) % prefetch_turns == 0)
          prefetch(mn, step + prefetch_steps);
      }
      __syncwarp();
    }
  }

  /// Waits for what a step needs of A, and returns the next step that needs more.
  ///
  /// Ordering. The rows were written by ordinary stores, and TMA reads through the async proxy.
  WEFT_DEVICE int await_a(const Rect& tile, int step) {
    const Supply& supply = job_.source.supply;
    const int stages = supply.stages_for(tile.row + tile.rows - 1, Index{step} * box_side);
    if (stages > stages_in_) {
      stages_in_ = stages;
      await_stages(job_, stages);
      cuda::ptx::fence_proxy_async(cuda::ptx::space_global);
    }
    if (stages >= supply.chunks) return role_.end_step;
    return stages * static_cast<int>(supply.chunk_columns / box_side);
  }

  WEFT_DEVICE void prefetch_early(int mn) const {
    const int end = std::min(role_.end_step, role_.first_step + early_boxes / plan_.b_boxes);
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < end; ++step) prefetch(mn, step);
  }

  /// A box's coordinates begin with the contiguous one.
  [[nodiscard]] WEFT_DEVICE int coordinate(Major which, int mn, int step) const {
    return which == box_.major ? step * box_side : mn;
  }

  WEFT_DEVICE void load_box(int mn, int step) const {
    namespace ptx = cuda::ptx;
    const std::int32_t at[] = {coordinate(Major::k, mn, step),
                               coordinate(Major::mn, mn, step)};  // NOLINT
    std::byte* const to = &shared_.pool[at_.slot * plan_.stage_bytes + box_.offset];
    std::uint64_t* const barrier = shared_.stage_ring.full_barrier(at_);
    if (plan_.paired && box_.of_b) {
      const std::uint16_t both = 0b11;
      ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, to, box_.map, at, barrier,
                                both);
    } else {
      ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, to, box_.map, at, barrier);
    }
  }

  WEFT_DEVICE void prefetch(int mn, int step) const {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(box_.map),
                 "r"(coordinate(Major::k, mn, step)), "r"(coordinate(Major::mn, mn, step)));
  }

  const GemmJob& job_;
  const BlockPlan& plan_;
  Role role_;
  Shared& shared_;
  Box box_;
  StageRing::Position at_;
  int stages_in_ = 0;  ///< Of the supply.
};

WEFT_DEVICE void prefetch_maps(const Operands& operands) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&operands.a));
  asm volatile("prefetch.tensormap [%0];" ::"l"(&operands.b));
}

}  // namespace weft::device::inline nvidia::hopper
