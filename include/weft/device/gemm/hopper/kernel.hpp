#pragma once

#include <cuda/ptx>

#include "weft/device/gemm/hopper/block.hpp"
#include "weft/device/gemm/hopper/loader.hpp"
#include "weft/device/gemm/hopper/multiplier.hpp"

namespace weft::device::inline nvidia::hopper {

/// The main loop as the senders see it: other warps do the work, and tiles appear in the outbox.
class OutboxLoop {
 public:
  WEFT_DEVICE explicit OutboxLoop(Shared& shared) : shared_(shared) {}

  WEFT_DEVICE static void multiply(const Rect& /*tile*/) {}

  WEFT_DEVICE Rows take(const Rect& /*tile*/, const Rect& /*part*/) {
    shared_.outbox_ring.await_full(at_);
    return {shared_.outbox[0].data(), outbox_pitch};
  }

  WEFT_DEVICE void give_back() {
    shared_.outbox_ring.mark_empty(at_);
    at_.advance();
  }

 private:
  Shared& shared_;
  Handover::Position at_;
};

WEFT_DEVICE void init_rings(Shared& shared) {
  namespace ptx = cuda::ptx;
  if (threadIdx.x == 0) {
    shared.stage_ring.init(1, cluster_size() * multiplier_lanes / warp_lanes);
    shared.outbox_ring.init(multiplier_lanes, Senders::lanes);
    ptx::mbarrier_init(&shared.pulled, std::uint32_t{Senders::lanes});
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  __syncthreads();
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();
}

/// Launch with block_lanes lanes and sizeof(Shared) bytes of shared memory.
template <class T, Major A, Major B>
__global__ void __launch_bounds__(block_lanes, 1)
    gemm_kernel(WEFT_GRID_CONSTANT GemmJob job, WEFT_GRID_CONSTANT OperandMaps maps) {
  extern __shared__ Shared block_memory[];  // NOLINT
  Shared& shared = block_memory[0];
  init_rings(shared);

  const int lane = static_cast<int>(threadIdx.x);
  if (lane < multiplier_lanes) {
    Multiplier<T, A, B>(job, shared).run();
  } else if (lane < multiplier_lanes + Senders::lanes) {
    OutboxLoop loop(shared);
    run_fused(Senders(&shared.pulled), team_index(), job, loop, shared.sink);
  } else if (lane % warp_lanes == 0) {
    load_operands<A, B>(job, maps, shared);
  }
}

}  // namespace weft::device::inline nvidia::hopper
