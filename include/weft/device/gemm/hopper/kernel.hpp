#pragma once

#include <cuda/ptx>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/loader.hpp"
#include "weft/device/gemm/hopper/multiplier.hpp"

namespace weft::device::inline nvidia::hopper {

/// The main loop as the senders see it: other warps do the work, and tiles appear in the outbox.
class OutboxLoop {
 public:
  WEFT_DEVICE OutboxLoop(const BlockPlan& plan, Shared& shared) : plan_(plan), shared_(shared) {}

  WEFT_DEVICE static void multiply(const Rect& /*tile*/) {}

  WEFT_DEVICE Rows take(const Rect& /*tile*/, const Rect& /*part*/) {
    shared_.outbox_ring.await_full(at_);
    return shared_.outbox(plan_);
  }

  WEFT_DEVICE void give_back(bool more_tiles) {
    Senders::vacate_outbox();
    shared_.outbox_ring.mark_empty(at_);
    at_.advance();
    at_.keep_below(1);
    if (more_tiles && plan_.widens()) shared_.return_outbox(plan_);
  }

 private:
  const BlockPlan& plan_;
  Shared& shared_;
  Handover::Position at_;
};

/// Each warp sets up a few.
WEFT_DEVICE void init_barriers(const GemmJob& job, const BlockPlan& plan, int warp,
                               Shared& shared) {
  namespace ptx = cuda::ptx;
  constexpr int all_warps = block_lanes / warp_lanes;
  const std::uint32_t warps = plan.multipliers * warpgroup_warps;
  const std::uint32_t blocks = plan.paired ? 2 : 1;
  if (is_elected()) {
    WEFT_UNROLL
    for (int first = 0; first < most_stages; first += all_warps) {
      shared.stage_ring.init(first + warp, 1, blocks * warps);
    }
    if (warp == 0) {
      const std::uint32_t helpers = job.schedule.split - 1;
      const std::uint32_t returners = blocks * plan.parts * Senders::lanes / warp_lanes;
      shared.outbox_ring.init(0, warps * warp_lanes, Senders::lanes);
      ptx::mbarrier_init(&shared.pulled, std::uint32_t{Senders::lanes});
      ptx::mbarrier_init(&shared.outbox_returns, returners);
      ptx::mbarrier_init(&shared.partial_sums,
                         cluster_rank() == 0 && helpers > 0 ? helpers * warps : warps);
    }
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  __syncthreads();
  if (!plan.paired && job.schedule.split == 1) return;
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();
}

/// A whole block of block_lanes lanes.
WEFT_DEVICE void run_block(const GemmJob& job, const Operands& operands, Shared& shared) {
  const BlockPlan& plan = operands.plan;
  const int lane = static_cast<int>(threadIdx.x);
  if (lane == block_lanes - 1) {
    prefetch_map(plan.one_box_rows > 0 ? operands.shards : operands.a);
    prefetch_map(operands.b);
  }
  const int warp = uniform(lane / warp_lanes);
  init_barriers(job, plan, warp, shared);

  const Role role(plan);
  if (warp == block_lanes / warp_lanes - 1) {
    if (is_elected()) Loader(job, operands, role, shared).run();
    return;
  }
  await_previous_kernel();
  if (warp < plan.multipliers * warpgroup_warps) {
    if (plan.swapped) return Multiplier<true>(job, plan, role, warp, shared).run();
    Multiplier<false>(job, plan, role, warp, shared).run();
  } else if (warp >= multiplier_lanes / warp_lanes) {
    OutboxLoop loop(plan, shared);
    const Senders senders(&shared.pulled, plan.outbox_bytes);
    with_family(job, [&](auto family) WEFT_INLINED {
      run_fused<decltype(family)::value>(senders, {role.team, role.part}, job, loop, shared.fused);
    });
  }
}

}  // namespace weft::device::inline nvidia::hopper
