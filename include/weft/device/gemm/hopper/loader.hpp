#pragma once

#include <cuda/ptx>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/tma.hpp"

namespace weft::device::inline nvidia::hopper {

/// An elected lane keeps the stages full, running ahead into the next tile. TMA supplies zeros
/// beyond the end of K.
class Loader {
 public:
  WEFT_DEVICE Loader(const GemmJob& job, const Operands& operands, Role role, Shared& shared)
      : job_(job),
        operands_(operands),
        plan_(operands.plan),
        role_(role),
        shared_(shared),
        place_(plan_.split.quotient(static_cast<int>(cluster_rank()))),
        a_policy_(cache_policy(false)),
        b_policy_(cache_policy(plan_.b_streams)) {}

  WEFT_DEVICE void run() {
    const Schedule& schedule = job_.schedule;
    WEFT_NO_UNROLL
    for (int number = role_.team; number < schedule.tiles(); number += schedule.teams) {
      const Rect tile = schedule.tile_at(number);
      const bool straddles =
          plan_.may_straddle && schedule.tile_at(number ^ 1).column != tile.column;
      const Share a = share_of_a(tile);
      const Share b = straddles ? Share{static_cast<int>(tile.column)} : share_of_b(tile);
      if (number == role_.team) prefetch(b);
      load(tile, a, b, number == role_.team);
    }
    if (plan_.admits_successor) admit_next_kernel();
    // The block must outlive its sharers' last arrivals on its barriers.
    for (at_.slot = 0; plan_.sharers() > 1 && at_.slot < plan_.stages; ++at_.slot) {
      shared_.stage_ring.await_empty(at_);
    }
  }

 private:
  /// What this block loads of an operand for a tile: every `pace`th run, for some blocks.
  struct Share {
    int first;  ///< The tile's row or column.
    int run = 0;
    int pace = 1;
    std::uint16_t blocks = 0;
  };

  struct Load {
    const CUtensorMap* map;
    Box box;
  };

  WEFT_DEVICE static Load trimmed(const Maps& maps, const Boxes& boxes, const Box& box) {
    return {box.y < boxes.edge ? &maps.whole : &maps.edge,
            {box.x, std::min(box.y, boxes.edge), box.offset}};
  }

  [[nodiscard]] WEFT_DEVICE Share share_of_a(const Rect& tile) const {
    const int first_block = plan_.down.remainder(place_) * plan_.split.value() + role_.part;
    return {plan_.strips.quotient(static_cast<int>(tile.row)), plan_.down.quotient(place_),
            plan_.across, static_cast<std::uint16_t>(plan_.row_mask << first_block)};
  }

  [[nodiscard]] WEFT_DEVICE Share share_of_b(const Rect& tile) const {
    const int run = plan_.down.remainder(place_);
    const int first_block = (place_ - run) * plan_.split.value() + role_.part;
    return {static_cast<int>(tile.column), run, plan_.down.value(),
            static_cast<std::uint16_t>(plan_.column_mask << first_block)};
  }

  /// Fetching into L2 reads nothing that an earlier kernel could still change.
  WEFT_DEVICE void prefetch(const Share& b) const {
    const int steps = std::min(role_.end_step - role_.first_step, plan_.early_steps);
    for_each_box(plan_.b, b, role_.first_step, [&](const Box& first) {
      auto [map, box] = trimmed(operands_.b, plan_.b, first);
      WEFT_NO_UNROLL
      for (int step = 0; step < steps; ++step, box = plan_.b.after(box)) {
        prefetch_box(*map, box);
      }
    });
  }

  /// Goes through a tile's steps in stretches, between which it waits for more of A or for the
  /// outbox.
  WEFT_DEVICE void load(const Rect& tile, const Share& a, const Share& b, bool is_first) {
    loaded_bytes_ = plan_.a.loaded_bytes(a.first) + plan_.b.loaded_bytes(b.first);
    int a_end = job_.is_supplied() ? role_.first_step : role_.end_step;
    const int wide_from = is_first ? 0 : plan_.narrow_steps;
    WEFT_NO_UNROLL
    for (int step = role_.first_step; step < role_.end_step;) {
      if (step == a_end) a_end = await_a(tile, step);
      if (step == wide_from && !is_first) shared_.await_outbox_return(returns_++);
      const bool is_narrow = step < wide_from;
      const int end = std::min({a_end, role_.end_step, is_narrow ? wide_from : role_.end_step});
      const int stages = is_narrow ? plan_.narrow_stages : plan_.stages;
      if (!plan_.has_single_boxes || b.pace != plan_.b.runs) {
        for_each_step(step, end, stages, [&] { load_boxes(a, b, step); });
      } else if (a.blocks != 0) {
        b.blocks != 0 ? load_single_boxes<true, true>(a, b, step, end, stages)
                      : load_single_boxes<true, false>(a, b, step, end, stages);
      } else {
        b.blocks != 0 ? load_single_boxes<false, true>(a, b, step, end, stages)
                      : load_single_boxes<false, false>(a, b, step, end, stages);
      }
    }
  }

  /// The wait comes this late so that all the arithmetic before it overlaps the previous kernel.
  template <class LoadStep>
  WEFT_DEVICE void for_each_step(int& step, int end, int stages, const LoadStep& load) {
    await_previous_kernel();
    WEFT_NO_UNROLL
    for (; step < end; ++step, at_.advance()) {
      at_.keep_below(stages);
      shared_.stage_ring.await_empty(at_);
      shared_.stage_ring.expect_bytes(at_, loaded_bytes_);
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
      await_previous_kernel();
      await_stages(job_, stages);
      cuda::ptx::fence_proxy_async(cuda::ptx::space_global);
    }
    if (stages >= supply.chunks) return role_.end_step;
    return stages * (supply.chunk_columns.value() / box_side);
  }

  /// The common case, whose loop must keep up with the narrowest tiles.
  template <bool SharesA, bool SharesB>
  WEFT_DEVICE void load_single_boxes(const Share& a, const Share& b, int& step, int end,
                                     int stages) {
    Load of_a = trimmed(operands_.a, plan_.a, plan_.a.at(a.first, step, a.run, 0));
    Load of_b = trimmed(operands_.b, plan_.b, plan_.b.at(b.first, step, b.run, 0));
    for_each_step(step, end, stages, [&] {
      load_b(of_b, b, SharesB);
      load_a(of_a, a, SharesA);
      of_a.box = plan_.a.after(of_a.box);
      of_b.box = plan_.b.after(of_b.box);
    });
  }

  WEFT_DEVICE void load_boxes(const Share& a, const Share& b, int step) const {
    for_each_box(plan_.b, b, step, [&](const Box& box) {
      load_b(trimmed(operands_.b, plan_.b, box), b, b.blocks != 0);
    });
    if (a.first < plan_.one_box_rows) {
      return load_stack(operands_.shards, plan_.a.at(a.first, step, 0, 0), stage(),
                        shared_.stage_ring.full_barrier(at_));
    }
    for_each_box(plan_.a, a, step, [&](const Box& box) {
      load_a(trimmed(operands_.a, plan_.a, box), a, a.blocks != 0);
    });
  }

  template <class Visit>
  WEFT_DEVICE static void for_each_box(const Boxes& boxes, const Share& share, int step,
                                       const Visit& visit) {
    boxes.for_each(share.first, step, share.run, share.pace, visit);
  }

  [[nodiscard]] WEFT_DEVICE std::byte* stage() const {
    return &shared_.pool[at_.slot * plan_.stage_bytes];
  }

  WEFT_DEVICE void load_a(const Load& load, const Share& share, bool shared) const {
    load_box(*load.map, load.box, stage(), shared_.stage_ring.full_barrier(at_), a_policy_,
             shared ? std::optional(share.blocks) : std::nullopt);
  }

  WEFT_DEVICE void load_b(const Load& load, const Share& share, bool shared) const {
    load_box(*load.map, load.box, stage(), shared_.stage_ring.full_barrier(at_), b_policy_,
             shared ? std::optional(share.blocks) : std::nullopt);
  }

  const GemmJob& job_;
  const Operands& operands_;
  const BlockPlan& plan_;
  Role role_;
  Shared& shared_;
  int place_;  ///< Of the team in its cluster.
  std::uint64_t a_policy_;
  std::uint64_t b_policy_;
  StageRing::Position at_;
  int loaded_bytes_ = 0;  ///< In each step of this tile.
  int stages_in_ = 0;     ///< Of the supply.
  int returns_ = 0;       ///< Of the outbox.
};

}  // namespace weft::device::inline nvidia::hopper
