#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/finisher.hpp"

namespace weft::device::inline nvidia::hopper {

/// A warpgroup that multiplies 64 rows of each tile and leaves them, finished, in the outbox.
class Multiplier {
 public:
  WEFT_DEVICE Multiplier(const GemmJob& job, const BlockPlan& plan, Role role, int warpgroup,
                         Shared& shared)
      : job_(job), plan_(plan), role_(role), warpgroup_(warpgroup), shared_(shared) {}

  WEFT_DEVICE void run() {
    Finisher finisher(job_, plan_, shared_);
    const Schedule& schedule = job_.schedule;
    for (int number = role_.team; number < schedule.tiles(); number += schedule.teams) {
      if (job_.epilogue.has_vectors() && role_.part == 0)
        finisher.load_vectors(schedule.tile_at(number));
      Sums sums{};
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
  template <auto First, auto... Others, class Value, class Use>
  WEFT_DEVICE static void as_constant(Value value, const Use& use) {
    if constexpr (sizeof...(Others) > 0) {
      if (value != First) return as_constant<Others...>(value, use);
    }
    use(std::integral_constant<Value, First>{});
  }

  /// The one list of instantiations: only this short loop is compiled for each instruction.
  WEFT_DEVICE void multiply(Sums& sums, int wide_from) {
    as_constant<Type::bf16, Type::fp16>(job_.source.a.type, [&](auto type) WEFT_INLINED {
      as_constant<Major::k, Major::mn>(plan_.a.major, [&](auto a) WEFT_INLINED {
        as_constant<Major::k, Major::mn>(plan_.b.major, [&](auto b) WEFT_INLINED {
          as_constant<256, 224, 192, 160, 128, 96, 64, 32>(plan_.width, [&](auto width) WEFT_INLINED {
            multiply_with<Wgmma<decltype(type)::value, decltype(a)::value, decltype(b)::value,
                                decltype(width)::value>>(sums, wide_from);
          });
        });
      });
    });
  }

  template <class Instruction>
  WEFT_DEVICE void multiply_with(Sums& sums, int wide_from) {
    constexpr Major b_major = Instruction::b_major;
    const std::byte* const a = &shared_.pool[warpgroup_ * box_bytes];
    const std::byte* const b = &shared_.pool[plan_.b.offset];
    const std::uint32_t a_step = plan_.a_step_bytes / 16U;
    int previous = 0;
    int step = role_.first_step;
    pin(sums);
    WEFT_NO_UNROLL
    do {
      stage_.keep_below(step < wide_from ? plan_.narrow_stages : plan_.stages);
      shared_.stage_ring.await_full(stage_);
      const std::uint32_t stage = stage_.slot * (plan_.stage_bytes / 16U);
      wgmma_begin();
      WEFT_UNROLL
      for (int i = 0; i < box_side / instruction_depth; ++i) {
        Instruction::start(sums, describe(a, plan_.a_layout, stage + i * a_step),
                           describe(b, box_layout(b_major), stage + i * step_bytes(b_major) / 16));
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > role_.first_step) release(previous);
      previous = stage_.slot;
      stage_.advance();
    } while (++step < role_.end_step);
    wgmma_wait<0>();
    release(previous);
    pin(sums);
  }

  /// A stage is refilled by both blocks of a pair, so each warp tells both.
  WEFT_DEVICE void release(int stage) {
    const std::uint32_t lane = threadIdx.x % warp_lanes;
    if (lane < (plan_.paired ? 2 : 1))
      shared_.stage_ring.mark_empty_in(cluster_rank() ^ lane, stage);
  }

  const GemmJob& job_;
  const BlockPlan& plan_;
  Role role_;
  int warpgroup_;
  Shared& shared_;
  StageRing::Position stage_;
};

}  // namespace weft::device::inline nvidia::hopper
