#pragma once

#include <cuda/ptx>

#include <algorithm>
#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// Picks one lane of a whole warp. The compiler then knows that it runs alone, and spares each TMA
/// instruction a loop over the lanes, which would take 70 cycles.
WEFT_DEVICE bool is_elected() {
  int elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.s32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// An elected lane keeps the stages full, running ahead into the next tile. TMA supplies zeros
/// beyond an operand's edges.
class Loader {
 public:
  WEFT_DEVICE Loader(const GemmJob& job, const Operands& operands, Role role, Shared& shared)
      : job_(job), operands_(operands), plan_(operands.plan), role_(role), shared_(shared) {}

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

  WEFT_DEVICE void load(const Rect& tile) {
    const int row = static_cast<int>(tile.row) / plan_.a_strips;
    const auto column = static_cast<int>(tile.column);
    const int a_turn = column / static_cast<int>(tile.columns);
    const int b_turn = static_cast<int>(tile.row) / (2 * static_cast<int>(tile.rows));
    const int last_prefetch = plan_.stages < prefetch_steps ? role_.end_step - prefetch_steps : 0;
    int next_wait = job_.is_supplied() ? role_.first_step : role_.end_step;
    if (job_.is_supplied() && stages_in_ == 0) prefetch_early(column);
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < role_.end_step; ++step, at_.advance(plan_.stages)) {
      if (step == next_wait) next_wait = await_a(tile, step);
      shared_.stage_ring.await_empty(at_);
      shared_.stage_ring.expect_bytes(at_, plan_.loaded_bytes);
      if (plan_.paired) {
        for_each_b_box(column, step, [&](const Box& box) { load_for_both(box); });
      } else {
        for_each_b_box(column, step, [&](const Box& box) { load_box(box); });
      }
      for_each_a_box(row, step, [&](const Box& box) { load_box(box); });

      if (step >= last_prefetch) continue;
      if ((step + a_turn) % prefetch_turns == 0)
        for_each_a_box(row, step + prefetch_steps, Prefetch{});
      if ((step + b_turn) % prefetch_turns == 0)
        for_each_b_box(column, step + prefetch_steps, Prefetch{});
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

  WEFT_DEVICE void prefetch_early(int column) const {
    const int end = std::min(role_.end_step, role_.first_step + early_boxes / plan_.b_boxes);
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < end; ++step) for_each_b_box(column, step, Prefetch{});
  }

  struct Box {
    WEFT_DEVICE Box(const CUtensorMap& operand, Major major, int mn, int step, int in_stage)
        : map(&operand),
          at{major == Major::k ? step * box_side : mn, major == Major::k ? mn : step * box_side},
          offset(in_stage) {}

    const CUtensorMap* map;
    std::int32_t at[2];  // NOLINT(modernize-avoid-c-arrays): as libcu++ takes them.
    int offset;
  };

  struct Prefetch {
    WEFT_DEVICE void operator()(const Box& box) const {
      asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(box.map),
                   "r"(box.at[0]), "r"(box.at[1]));
    }
  };

  template <class Visit>
  WEFT_DEVICE void for_each_a_box(int row, int step, const Visit& visit) const {
    const int bytes = plan_.a_box_rows * box_row_bytes;
    const int strip_rows = plan_.a_box_rows * plan_.a_boxes_per_strip;
    int offset = 0;
    int in_strip = 0;
    WEFT_NO_UNROLL
    do {
      visit(Box(operands_.a, plan_.a_major, row + in_strip, step, offset));
      in_strip += plan_.a_box_rows;
      row += in_strip == strip_rows ? static_cast<int>(job_.source.weave.stride) : 0;
      in_strip = in_strip == strip_rows ? 0 : in_strip;
    } while ((offset += bytes) < plan_.a_bytes);
  }

  /// Of a pair, each block takes every other box.
  template <class Visit>
  WEFT_DEVICE void for_each_b_box(int column, int step, const Visit& visit) const {
    WEFT_UNROLL
    for (int box = 0; box < most_boxes; ++box) {
      if (box >= plan_.b_boxes || (plan_.paired && box % 2 != role_.team % 2)) continue;
      visit(Box(operands_.b, plan_.b_major, column + column_of_box(job_, box), step,
                plan_.b_offset + box * box_bytes));
    }
  }

  [[nodiscard]] WEFT_DEVICE std::byte* place_of(const Box& box) const {
    return &shared_.pool[at_.slot * plan_.stage_bytes + box.offset];
  }

  WEFT_DEVICE void load_box(const Box& box) const {
    namespace ptx = cuda::ptx;
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, place_of(box), box.map, box.at,
                              shared_.stage_ring.full_barrier(at_));
  }

  WEFT_DEVICE void load_for_both(const Box& box) const {
    namespace ptx = cuda::ptx;
    const std::uint16_t both = 0b11;
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, place_of(box), box.map, box.at,
                              shared_.stage_ring.full_barrier(at_), both);
  }

  const GemmJob& job_;
  const Operands& operands_;
  const BlockPlan& plan_;
  Role role_;
  Shared& shared_;
  StageRing::Position at_;
  int stages_in_ = 0;  ///< Of the supply.
};

WEFT_DEVICE void prefetch_maps(const Operands& operands) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&operands.a));
  asm volatile("prefetch.tensormap [%0];" ::"l"(&operands.b));
}

}  // namespace weft::device::inline nvidia::hopper
