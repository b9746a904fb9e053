#pragma once

#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/finisher.hpp"

namespace weft::device::inline nvidia::hopper {

/// A warpgroup that multiplies 64 rows of each tile and leaves them, finished, in the outbox.
class Multiplier {
 public:
  WEFT_DEVICE Multiplier(const GemmJob& job, const BlockPlan& plan, Role role, int warp,
                         Shared& shared)
      : job_(job), plan_(plan), role_(role), warp_(warp), shared_(shared) {}

  WEFT_DEVICE void run() {
    Finisher finisher(job_, plan_, warp_, shared_);
    const Schedule& schedule = job_.schedule;
    for (int number = role_.team; number < schedule.tiles(); number += schedule.teams) {
      if (job_.epilogue.has_vectors() && role_.part == 0)
        finisher.load_vectors(schedule.tile_at(number));
      Sums sums;
      take_as_is(sums);
      multiply(sums, number == role_.team ? 0 : plan_.narrow_steps);
      if (__builtin_expect(schedule.split > 1 || !job_.epilogue.is_empty(), 0)) {
        if (role_.part > 0) return finisher.lend(sums, schedule.tile_at(number));
        if (schedule.split > 1) finisher.add_lent(sums, schedule.tile_at(number));
        finisher.apply_epilogue(sums);
      }
      finisher.hand_over(sums);
    }
  }

 private:
  /// The one list of instantiations: only this short loop is compiled for each instruction.
  template <int First = 0, int Count = instruction_count>
  WEFT_DEVICE void multiply(Sums& sums, int wide_from) {
    if constexpr (Count == 1) {
      multiply_with<Wgmma<First>>(sums, wide_from);
    } else if (plan_.instruction < First + Count / 2) {
      multiply<First, Count / 2>(sums, wide_from);
    } else {
      multiply<First + Count / 2, Count / 2>(sums, wide_from);
    }
  }

  /// A stage is refilled by both blocks of a pair, so each warp tells both when it has read one.
  template <class Instruction>
  WEFT_DEVICE void multiply_with(Sums& sums, int wide_from) {
    constexpr Major b_major = Instruction::b_major;
    const std::byte* const a = &shared_.pool[warp_ / warpgroup_warps * box_bytes];
    const std::byte* const b = &shared_.pool[plan_.b.offset];
    const bool is_plain = Instruction::a_major == Major::k;
    const std::uint64_t a_layout = is_plain ? box_layout(Major::k) : plan_.a_layout;
    const std::uint32_t a_step = (is_plain ? step_bytes(Major::k) : plan_.a_step_bytes) / 16U;
    const PairedBarriers read = shared_.stage_ring.empty_barriers(plan_.paired);
    int previous = 0;
    int step = role_.first_step;
    pin(sums);
    WEFT_NO_UNROLL
    do {
      stage_.keep_below(step < wide_from ? plan_.narrow_stages : plan_.stages);
      const std::uint32_t stage = stage_.slot * (plan_.stage_bytes / 16U);
      const bool is_first = step == role_.first_step;
      shared_.stage_ring.await_full(stage_);
      wgmma_begin();
      WEFT_UNROLL
      for (int i = 0; i < box_side / instruction_depth; ++i) {
        Instruction::start(sums, describe(a, a_layout, stage + i * a_step),
                           describe(b, box_layout(b_major), stage + i * step_bytes(b_major) / 16),
                           i == 0 && is_first ? 0 : 1);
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

  const GemmJob& job_;
  const BlockPlan& plan_;
  Role role_;
  int warp_;
  Shared& shared_;
  StageRing::Position stage_;
};

}  // namespace weft::device::inline nvidia::hopper
