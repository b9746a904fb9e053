#pragma once

#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/finisher.hpp"
#include "weft/device/gemm/hopper/functor.hpp"
#include "weft/device/gemm/hopper/split_sum.hpp"
#include "weft/device/gemm/hopper/steps.hpp"

namespace weft::device::inline nvidia::hopper {

/// A warpgroup that multiplies its part of each tile and leaves it, finished, in the outbox.
/// Swapped sums lie in other registers, so the two kinds share no code.
template <bool Swapped>
class Multiplier {
 public:
  WEFT_DEVICE Multiplier(const GemmJob& job, const BlockPlan& plan, Role role, int warp,
                         Shared& shared)
      : job_(job),
        plan_(plan),
        role_(role),
        warp_(warp),
        shared_(shared),
        pool_(uniform(descriptor_address(shared.pool.data()))),
        full_(uniform(shared_address(shared.stage_ring.full_barrier({})))) {}

  template <class Custom>
  WEFT_DEVICE void run(const Custom& custom) {
    Finisher<Swapped> finisher(job_, plan_, warp_, shared_);
    const Schedule& schedule = job_.schedule;
    for (int number = role_.team; number < schedule.tiles(); number += schedule.teams) {
      if (job_.epilogue.has_vectors()) finisher.load_vectors(schedule.tile_at(number));
      Sums sums;
      take_as_is(sums);
      multiply(sums, number == role_.team ? 0 : plan_.narrow_steps);
      if (WEFT_RARELY(schedule.split > 1 || !job_.epilogue.is_empty())) {
        if (schedule.split > 1) SplitSum<Swapped>(plan_, role_.part, warp_, shared_).run(sums);
        if (role_.part > 0 && !plan_.stores_pieces) return;
        finisher.apply_epilogue(sums);
      }
      if constexpr (Custom::is_present) {
        apply_functor<Swapped>(custom, schedule, schedule.tile_at(number), warp_, sums);
      }
      finisher.hand_over(sums);
    }
  }

 private:
  /// The one list of instantiations: only this short loop is compiled for each Step.
  template <int First = Swapped ? usual_steps : 0,
            int Count = Swapped ? swapped_steps : usual_steps>
  WEFT_DEVICE void multiply(Sums& sums, int wide_from) {
    if constexpr (Count == 1) {
      multiply_with<First>(sums, wide_from);
    } else if (plan_.instruction < First + Count / 2) {
      multiply<First, Count / 2>(sums, wide_from);
    } else {
      multiply<First + Count / 2, Count - Count / 2>(sums, wide_from);
    }
  }

  /// A stage is refilled by all sharers, so each warp tells them all when it has read one.
  template <int Number>
  WEFT_DEVICE void multiply_with(Sums& sums, int wide_from) {
    const ClusterBarriers read = shared_.stage_ring.empty_barriers(sharers_of(plan_, role_.part));
    int previous = 0;
    int step = role_.first_step;
    pin(sums);
    WEFT_NO_UNROLL
    do {
      stage_.keep_below(step < wide_from ? plan_.narrow_stages : plan_.stages);
      const std::uint32_t stage = pool_ + stage_.slot * (plan_.stage_bytes / 16U);
      const bool is_first = step == role_.first_step;
      await_phase(full_ + 8 * stage_.slot, stage_.parity());
      wgmma_begin();
      WEFT_UNROLL
      for (int i = 0; i < box_side / instruction_depth; ++i) {
        start<Number>(sums, stage, i, i == 0 && is_first ? 0 : 1);
      }
      wgmma_commit();
      wgmma_wait<1>();
      read.arrive(previous, !is_first);
      previous = stage_.slot;
      stage_.advance();
    } while (++step < role_.end_step);
    wgmma_wait<0>();
    read.arrive(previous);
    pin(sums);
  }

  /// Starts the `i`th 16 of a stage's K.
  template <int Number>
  WEFT_DEVICE void start(Sums& sums, std::uint32_t stage, int i, int adds) const {
    constexpr Step way = step_with(Number);
    const int warpgroup = warp_ / warpgroup_warps;
    const bool is_usual = way.a == Major::k;
    const auto a = [&](int box) {
      const int step = is_usual ? step_bytes(Major::k) : plan_.a_step_bytes;
      return describe(is_usual ? box_layout(Major::k) : plan_.a_layout,
                      stage + box * (box_bytes / 16) + i * (step / 16U));
    };
    const auto b = [&](int box) {
      return describe(box_layout(way.b), stage + plan_.b.offset / 16U + box * (box_bytes / 16) +
                                             i * step_bytes(way.b) / 16);
    };
    if constexpr (Swapped) {
      constexpr int half = 2 * sums_per_box;
      start_wgmma<way.operands, way.b, way.a, way.width, 0>(sums, b(2 * warpgroup), a(0), adds);
      start_wgmma<way.operands, way.b, way.a, way.width, half>(sums, b(2 * warpgroup + 1), a(0),
                                                               adds);
    } else {
      start_wgmma<way.operands, way.a, way.b, way.width, 0>(sums, a(warpgroup), b(0), adds);
    }
  }

  const GemmJob& job_;
  const BlockPlan& plan_;
  Role role_;
  int warp_;
  Shared& shared_;
  // Through `uniform`, or the compiler would work these out anew in every step.
  std::uint32_t pool_;
  std::uint32_t full_;
  StageRing::Position stage_;
};

}  // namespace weft::device::inline nvidia::hopper
