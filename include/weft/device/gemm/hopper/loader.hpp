#pragma once

#include <cuda/ptx>

#include <algorithm>
#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/tma.hpp"

namespace weft::device::inline nvidia::hopper {

/// An elected lane keeps the stages full, running ahead into the next tile. TMA supplies zeros
/// beyond an operand's edges.
class Loader {
 public:
  WEFT_DEVICE Loader(const GemmJob& job, const Operands& operands, Role role, Shared& shared)
      : job_(job),
        operands_(operands),
        plan_(operands.plan),
        role_(role),
        shared_(shared),
        a_policy_(cache_policy(false)),
        b_policy_(cache_policy(plan_.b_streams)) {}

  WEFT_DEVICE void run() {
    const Schedule& schedule = job_.schedule;
    WEFT_NO_UNROLL
    for (int number = role_.team; number < schedule.tiles(); number += schedule.teams) {
      const Rect tile = schedule.tile_at(number);
      const Corner corner{
          .row = plan_.strips.quotient(static_cast<int>(tile.row)),
          .column = static_cast<int>(tile.column),
          .shares_b = plan_.paired && schedule.tile_at(number ^ 1).column == tile.column};
      if (number == role_.team) start(corner);
      load(tile, corner, number == role_.team);
    }
    if (plan_.admits_successor) admit_next_kernel();
    // The block must outlive its partner's last arrivals on its barriers.
    for (at_.slot = 0; plan_.paired && at_.slot < plan_.stages; ++at_.slot) {
      shared_.stage_ring.await_empty(at_);
    }
  }

 private:
  /// Where a tile begins in the operands.
  struct Corner {
    int row;
    int column;
    bool shares_b;
  };

  /// Fetching into L2 reads nothing that an earlier kernel could still change.
  WEFT_DEVICE void start(const Corner& corner) const {
    const int end = std::min(role_.end_step, role_.first_step + plan_.early_steps);
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < end; ++step) {
      for_each_box(plan_.b, corner.column, step, corner.shares_b,
                   [&](const Box& box) { prefetch_box(operands_.b, box); });
    }
    await_previous_kernel();
  }

  /// Goes through a tile's steps in stretches, between which it waits for more of A or for the
  /// outbox.
  WEFT_DEVICE void load(const Rect& tile, const Corner& corner, bool is_first) {
    int a_end = job_.is_supplied() ? role_.first_step : role_.end_step;
    const int wide_from = is_first ? 0 : plan_.narrow_steps;
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < role_.end_step;) {
      if (step == a_end) a_end = await_a(tile, step);
      if (step == wide_from && !is_first) shared_.await_outbox_return(returns_++);
      const bool is_narrow = step < wide_from;
      const int end = std::min({a_end, role_.end_step, is_narrow ? wide_from : role_.end_step});
      const int stages = is_narrow ? plan_.narrow_stages : plan_.stages;
      if (plan_.has_single_boxes && (corner.shares_b || plan_.shares_a) == plan_.paired) {
        for_each_step(step, end, stages, [&] { load_single_boxes(corner, step); });
      } else {
        for_each_step(step, end, stages, [&] { load_boxes(corner, step); });
      }
    }
  }

  template <class Load>
  WEFT_DEVICE void for_each_step(int& step, int end, int stages, const Load& load) {
    WEFT_NO_UNROLL
    for (; step < end; ++step, at_.advance()) {
      at_.keep_below(stages);
      shared_.stage_ring.await_empty(at_);
      shared_.stage_ring.expect_bytes(at_, plan_.loaded_bytes);
      load();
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
    return stages * (supply.chunk_columns.value() / box_side);
  }

  /// The common case, whose loop must keep up with the narrowest tiles.
  WEFT_DEVICE void load_single_boxes(const Corner& corner, int step) const {
    const int half = role_.team % 2;
    load_b(plan_.b.at(corner.column, step, corner.shares_b ? half : 0, 0), corner.shares_b);
    load_a(plan_.a.at(corner.row, step, plan_.shares_a ? half : 0, 0));
  }

  WEFT_DEVICE void load_boxes(const Corner& corner, int step) const {
    for_each_box(plan_.b, corner.column, step, corner.shares_b,
                 [&](const Box& box) { load_b(box, corner.shares_b); });
    if (corner.row < plan_.one_box_rows) {
      return load_stack(operands_.shards, plan_.a.at(corner.row, step, 0, 0), stage(),
                        shared_.stage_ring.full_barrier(at_));
    }
    for_each_box(plan_.a, corner.row, step, plan_.shares_a, [&](const Box& box) { load_a(box); });
  }

  /// Of a pair that shares them, each block takes every other run.
  template <class Visit>
  WEFT_DEVICE void for_each_box(const Boxes& boxes, int first, int step, bool shared,
                                const Visit& visit) const {
    boxes.for_each(first, step, shared ? role_.team % 2 : 0, shared ? 2 : 1, visit);
  }

  [[nodiscard]] WEFT_DEVICE std::byte* stage() const {
    return &shared_.pool[at_.slot * plan_.stage_bytes];
  }

  WEFT_DEVICE void load_a(const Box& box) const {
    load_box(operands_.a, box, stage(), shared_.stage_ring.full_barrier(at_), a_policy_,
             plan_.shares_a);
  }

  WEFT_DEVICE void load_b(const Box& box, bool for_both) const {
    load_box(operands_.b, box, stage(), shared_.stage_ring.full_barrier(at_), b_policy_, for_both);
  }

  const GemmJob& job_;
  const Operands& operands_;
  const BlockPlan& plan_;
  Role role_;
  Shared& shared_;
  std::uint64_t a_policy_;
  std::uint64_t b_policy_;
  StageRing::Position at_;
  int stages_in_ = 0;  ///< Of the supply.
  int returns_ = 0;    ///< Of the outbox.
};

}  // namespace weft::device::inline nvidia::hopper
