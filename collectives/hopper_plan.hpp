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

/// Where blocks share a tile's rows of A, those come in a run for each at least.
inline Boxes boxes_of_a(const GemmJob& job, Major major, int sharers) {
  const Weave& weave = job.source.weave;
  const bool cut = sharers > 1 && major == Major::k && weave.strips == 1;
  const int run_rows =
      cut ? round_up(ceil_div(strip_rows(job), sharers), swizzled_rows) : strip_rows(job);
  const int across = weave.strips > 1 ? sliver_rows : box_side;
  const int rows = major == Major::k ? run_rows : across;
  return {.major = major,
          .rows = rows,
          .runs = cut ? sharers : weave.strips,
          .run_step = cut ? run_rows : static_cast<int>(weave.stride),
          .per_run = ceil_div(run_rows, rows),
          .box_step = rows,
          .offset = 0};
}

/// With fewer than 64 rows of A, a wgmma reads on into B, for sums that nobody looks at.
inline Boxes boxes_of_b(const GemmJob& job, Major major, const BlockPlan& plan) {
  const auto columns = static_cast<int>(job.schedule.tile.columns);
  const bool gated = job.epilogue.gated();
  const int rows = major == Major::k && !gated
                       ? round_up(ceil_div(columns, plan.down.value()), swizzled_rows)
                       : box_side;
  return {.major = major,
          .rows = rows,
          .runs = ceil_div(columns, rows),
          .run_step = rows,
          .per_run = gated ? 2 : 1,
          .box_step = static_cast<int>(job.epilogue.gate_offset),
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
  plan.stage_bytes = plan.b.offset + plan.b.bytes();
  const auto stages_in = [&](int bytes) {
    return std::min(+most_stages, bytes / plan.stage_bytes);
  };
  plan.stages = stages_in(Shared::pool_bytes - box_bytes);  // A wgmma may read past the last.
  plan.narrow_stages = std::min(stages_in(Shared::pool_bytes - plan.outbox_bytes), plan.stages);
  plan.narrow_steps = plan.narrow_stages < plan.stages ? steps_to_send(job) : plan.steps;
  // Where the previous kernel has ended already, fetching early only delays the first loads.
  constexpr int early_fraction = 6;
  plan.early_steps = std::min((plan.b_streams ? 128 << 10 : 64 << 10) / plan.b.bytes(),
                              ceil_div(plan.steps, early_fraction * schedule.split));
  plan.outbox_overlaps = plan.narrow_stages < plan.stages || schedule.split > 1;
}

/// Bits for `count` blocks whose ranks are `step` apart; none for a block alone.
inline std::uint16_t mask_of(int count, int step) {
  unsigned mask = 0;
  for (int i = 0; i < count && count > 1; ++i) mask |= 1U << (i * step);
  return static_cast<std::uint16_t>(mask);
}

/// Teams that the schedule leaves alone still pair up if they can, also for many tiles each.
inline void plan_cluster(const Schedule& schedule, BlockPlan& plan) {
  Shape sharers = schedule.sharers;
  const bool pairs = sharers.elements() * schedule.split == 1 && teams_pair_up(schedule);
  if (pairs) sharers = schedule.order.rows == 1 ? Shape{1, 2} : Shape{2, 1};
  const auto down = static_cast<int>(sharers.rows);
  plan.split = Divisor(schedule.split);
  plan.down = Divisor(down);
  plan.across = static_cast<int>(sharers.columns);
  plan.column_mask = mask_of(down, schedule.split);
  plan.row_mask = mask_of(plan.across, down * schedule.split);
  plan.may_straddle =
      pairs && down > 1 && (schedule.order.rows | schedule.order.group_rows.value()) % 2 == 1;
}

static_assert(lending_room <= Shared::pool_bytes);

/// Where a tile goes to peers, the team's first block owns all of it.
inline void plan_owners(const GemmJob& job, BlockPlan& plan) {
  const Schedule& schedule = job.schedule;
  const auto rows =
      static_cast<int>(std::clamp<Index>(schedule.product.rows, 1, schedule.tile.rows));
  plan.live_warps = plan.swapped ? 2 * warpgroup_warps : ceil_div(rows, warp_rows);
  plan.lent_sums = round_up(plan.swapped ? rows : plan.width / 2, lent_batch);
  plan.lent_bytes = plan.lent_sums * warp_lanes * int{sizeof(float)};
  plan.stores_pieces = !job.is_collective() && schedule.weave.strips == 1 && plan.parts == 1 &&
                       schedule.tiles() == schedule.teams;
  const int owners = plan.stores_pieces ? schedule.split : 1;
  const int warps = round_up(ceil_div(plan.live_warps, owners), plan.swapped ? warpgroup_warps : 1);
  plan.owned_warps = Divisor(warps);
  plan.pieces_along = plan.swapped ? Axis::columns : Axis::rows;
  plan.piece_extent = warps * warp_rows * (plan.swapped ? 2 : 1);
}

/// Finds the box that has the last of an operand's `extent` rows; see Boxes.
inline void trim_edge(Boxes& boxes, Index extent, Index tile_extent) {
  if (boxes.major != Major::k || boxes.per_run > 1) return;
  boxes.edge_rows = static_cast<int>((extent - 1) % tile_extent % boxes.rows) + 1;
  boxes.edge = static_cast<int>(extent) - boxes.edge_rows;
}

inline BlockPlan plan_block(const GemmJob& job, Major a, Major b) {
  const Schedule& schedule = job.schedule;
  const auto columns = static_cast<int>(schedule.tile.columns);
  const bool slivers = a == Major::mn && job.source.weave.strips > 1;
  BlockPlan plan{};
  plan_cluster(schedule, plan);
  plan.a = boxes_of_a(job, a, plan.across);
  plan.b = boxes_of_b(job, b, plan);
  if (job.source.weave.strips == 1) trim_edge(plan.a, job.source.a.rows, schedule.tile.rows);
  trim_edge(plan.b, job.source.b.columns, schedule.tile.columns);
  plan.strips = Divisor(job.source.weave.strips);
  plan.steps = static_cast<int>(ceil_div<Index>(job.source.a.columns, box_side));
  plan.multipliers = ceil_div(static_cast<int>(schedule.tile.rows), box_side);
  plan.width =
      job.epilogue.gated() ? 2 * round_up(columns, box_side) : round_up(columns, width_step);
  const int height = round_up(static_cast<int>(schedule.tile.rows), height_step);
  plan.swapped =
      a == Major::k && is_swapped(schedule.tile, job.out.element_bytes, job.epilogue.gated());
  plan.instruction =
      number_of({job.source.a.type, a, b, plan.swapped, plan.swapped ? height : plan.width});
  plan.a_layout = slivers ? sliver_layout : box_layout(a);
  plan.a_step_bytes = slivers ? sliver_step_bytes : step_bytes(a);
  plan.parts = static_cast<int>(ceil_div(schedule.tile.columns, schedule.store_tile.columns));
  plan.has_single_boxes = plan.a.per_run * plan.b.per_run == 1 && plan.a.runs == plan.across;
  plan.b_streams = schedule.order.rows <= plan.down.value();
  plan.admits_successor = job.fills_device && job.route.kind == Route::local &&
                          !job.source.supply.borrows_slots && schedule.tiles() > 0;
  plan_stages(job, plan);
  plan_owners(job, plan);
  return plan;
}

}  // namespace weft::device::inline nvidia::hopper
