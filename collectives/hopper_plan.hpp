#pragma once

#include <algorithm>

#include "collectives/gemm_plan.hpp"
#include "collectives/tile_model.hpp"
#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/steps.hpp"

// How a Hopper block lays out and loads a product's tiles. Unlike the tiles themselves, this
// depends on the operands' layouts, and so may differ between ranks.

namespace weft::device::inline nvidia::hopper {

/// Of a tile's strips of A.
inline int strip_rows(const GemmJob& job) {
  const Weave& weave = job.source.weave;
  return weave.strips > 1 ? weave.strip_rows : static_cast<int>(job.schedule.tile.rows);
}

inline constexpr int swizzled_rows = 8;

/// Where two blocks share a tile's rows of A, those come in two runs at least.
inline Boxes boxes_of_a(const GemmJob& job, Major major, bool shared) {
  const Weave& weave = job.source.weave;
  const bool halves = shared && major == Major::k && weave.strips == 1;
  const int run_rows =
      halves ? round_up(ceil_div(strip_rows(job), 2), swizzled_rows) : strip_rows(job);
  const int across = weave.strips > 1 ? sliver_rows : box_side;
  const int rows = major == Major::k ? run_rows : across;
  return {.major = major,
          .rows = rows,
          .runs = halves ? 2 : weave.strips,
          .run_step = halves ? run_rows : static_cast<int>(weave.stride),
          .per_run = ceil_div(run_rows, rows),
          .box_step = rows,
          .offset = 0};
}

/// With fewer than 64 rows of A, a wgmma reads on into B, for sums that nobody looks at.
inline Boxes boxes_of_b(const GemmJob& job, Major major, const BlockPlan& plan) {
  const auto columns = static_cast<int>(job.schedule.tile.columns);
  const bool gated = job.epilogue.gated();
  const int rows =
      major == Major::k && !gated
          ? round_up(ceil_div(columns, plan.paired && !plan.shares_a ? 2 : 1), swizzled_rows)
          : box_side;
  return {
      .major = major,
      .rows = rows,
      .runs = ceil_div(columns, rows),
      .run_step = rows,
      .per_run = gated ? 2 : 1,
      .box_step = static_cast<int>(gated ? job.epilogue.gate_offset : job.schedule.product.columns),
      .offset = round_up(plan.a.bytes(), swizzled_rows * box_row_bytes)};
}

/// For how many steps of the next tile the senders may keep the outbox.
inline int steps_to_send(const GemmJob& job) {
  if (job.family() == Family::reduced_in_slices) return 40;
  return job.is_collective() ? 24 : 7;
}

inline void plan_stages(const GemmJob& job, BlockPlan& plan) {
  const Schedule& schedule = job.schedule;
  const int outbox_columns = round_up(static_cast<int>(schedule.store_tile.columns), 16);
  plan.outbox_pitch = Extent{1, outbox_columns * job.out.element_bytes}.pitch();
  const int outbox_rows = round_up(static_cast<int>(schedule.tile.rows), 16) + spare_outbox_rows;
  plan.outbox_bytes = outbox_rows * plan.outbox_pitch;
  plan.loaded_bytes = plan.a.bytes() + plan.b.bytes();
  plan.stage_bytes = plan.b.offset + plan.b.bytes();
  const auto stages_in = [&](int bytes) {
    return std::min(+most_stages, bytes / plan.stage_bytes);
  };
  plan.stages = stages_in(Shared::pool_bytes - box_bytes);  // A wgmma may read past the last.
  plan.narrow_stages = std::min(stages_in(Shared::pool_bytes - plan.outbox_bytes), plan.stages);
  plan.narrow_steps = plan.narrow_stages < plan.stages ? steps_to_send(job) : plan.steps;
  plan.early_steps = (plan.b_streams ? 128 << 10 : 64 << 10) / plan.b.bytes();
}

inline BlockPlan plan_block(const GemmJob& job, Major a, Major b) {
  const Schedule& schedule = job.schedule;
  const auto columns = static_cast<int>(schedule.tile.columns);
  const bool slivers = a == Major::mn && job.source.weave.strips > 1;
  BlockPlan plan{};
  plan.paired = schedule.split == 1 && teams_pair_up(schedule);
  plan.shares_a = plan.paired && schedule.tile_rows == 1;
  plan.a = boxes_of_a(job, a, plan.shares_a);
  plan.b = boxes_of_b(job, b, plan);
  plan.strips = Divisor(job.source.weave.strips);
  plan.split = Divisor(schedule.split);
  plan.steps = static_cast<int>(ceil_div<Index>(job.source.a.columns, box_side));
  plan.multipliers = ceil_div(static_cast<int>(schedule.tile.rows), box_side);
  plan.width =
      job.epilogue.gated() ? 2 * round_up(columns, box_side) : round_up(columns, width_step);
  const int height = round_up(static_cast<int>(schedule.tile.rows), height_step);
  plan.swapped = a == Major::k && schedule.split == 1 &&
                 is_swapped(schedule.tile, job.out.element_bytes, job.epilogue.gated());
  plan.instruction =
      number_of({job.source.a.type, a, b, plan.swapped, plan.swapped ? height : plan.width});
  plan.a_layout = slivers ? sliver_layout : box_layout(a);
  plan.a_step_bytes = slivers ? sliver_step_bytes : step_bytes(a);
  plan.parts = static_cast<int>(ceil_div(schedule.tile.columns, schedule.store_tile.columns));
  plan.has_single_boxes = plan.a.per_run * plan.b.per_run == 1 &&
                          plan.a.runs == (plan.shares_a ? 2 : 1) &&
                          plan.b.runs == (plan.paired && !plan.shares_a ? 2 : 1);
  plan.b_streams = schedule.tile_rows <= (plan.paired ? 2 : 1);
  plan.admits_successor = job.fills_device && job.route.kind == Route::local &&
                          !job.source.supply.borrows_slots && schedule.tiles() > 0;
  plan_stages(job, plan);
  return plan;
}

}  // namespace weft::device::inline nvidia::hopper
