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

  WEFT_DEVICE void give_back() {
    shared_.outbox_ring.mark_empty(at_);
    at_.advance(1);
  }

 private:
  const BlockPlan& plan_;
  Shared& shared_;
  Handover::Position at_;
};

WEFT_DEVICE void init_barriers(const GemmJob& job, const BlockPlan& plan, Shared& shared) {
  namespace ptx = cuda::ptx;
  if (threadIdx.x == 0) {
    const std::uint32_t warps = plan.multipliers * warpgroup_lanes / warp_lanes;
    const std::uint32_t helpers = job.schedule.split - 1;
    shared.stage_ring.init(1, plan.paired ? 2 * warps : warps);
    shared.outbox_ring.init(warps * warp_lanes, Senders::lanes);
    ptx::mbarrier_init(&shared.pulled, std::uint32_t{Senders::lanes});
    ptx::mbarrier_init(&shared.partial_sums,
                       cluster_rank() == 0 && helpers > 0 ? helpers * warps : warps);
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  __syncthreads();
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();
}

/// A whole block of block_lanes lanes.
WEFT_DEVICE void run_block(const GemmJob& job, const Operands& operands, Shared& shared) {
  const BlockPlan& plan = operands.plan;
  const int lane = static_cast<int>(threadIdx.x);
  if (lane == block_lanes - 1) prefetch_maps(operands);
  init_barriers(job, plan, shared);
  await_previous_kernel();

  const Role role(job);
  // The broadcast tells the compiler that the value is uniform, as wgmma's and TMA's operands are.
  const int warp = __shfl_sync(~0U, lane / warp_lanes, 0);
  const int warpgroup = warp / (warpgroup_lanes / warp_lanes);
  if (warpgroup < plan.multipliers) {
    Multiplier(job, plan, role, warpgroup, shared).run();
  } else if (warp == block_lanes / warp_lanes - 1) {
    if (is_elected()) Loader(job, operands, role, shared).run();
  } else if (warp >= multiplier_lanes / warp_lanes && role.part == 0) {
    OutboxLoop loop(plan, shared);
    const Senders senders(&shared.pulled, plan.outbox_bytes,
                          job.route.multipliers_reduce ? &shared.errands : nullptr);
    run_fused(senders, role.team, job, loop, shared.fused);
  }
}

}  // namespace weft::device::inline nvidia::hopper
