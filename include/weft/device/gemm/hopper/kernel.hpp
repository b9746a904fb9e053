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

/// Stores what this block owns of its team's only tile.
WEFT_DEVICE void store_piece(Senders senders, const GemmJob& job, const BlockPlan& plan, Role role,
                             OutboxLoop& loop) {
  const Rect tile = job.schedule.tile_at(role.team);
  const int first = role.part * plan.piece_extent;
  const Rect piece = plan.pieces_along == Axis::rows
                         ? Rect{tile.row + first, tile.column, plan.piece_extent, tile.columns}
                         : Rect{tile.row, tile.column + first, tile.rows, plan.piece_extent};
  const Rect stored = job.schedule.clip(intersect(piece, tile));
  const Parcel whole{loop.take(tile, tile), tile};
  store_output(senders, whole.within(stored, job.out.element_bytes), job.out);
  Senders::vacate_outbox();
}

/// Each warp sets up a few.
WEFT_DEVICE void init_barriers(const BlockPlan& plan, Role role, int warp, Shared& shared) {
  namespace ptx = cuda::ptx;
  constexpr int all_warps = block_lanes / warp_lanes;
  const std::uint32_t warps = plan.multipliers * warpgroup_warps;
  const std::uint32_t blocks = plan.sharers();
  if (is_elected()) {
    WEFT_UNROLL
    for (int first = 0; first < most_stages; first += all_warps) {
      shared.stage_ring.init(first + warp, 1, blocks * warps);
    }
    if (warp == 0) {
      const std::uint32_t returners = blocks * plan.parts * Senders::lanes / warp_lanes;
      shared.outbox_ring.init(0, warps * warp_lanes, Senders::lanes);
      ptx::mbarrier_init(&shared.pulled, std::uint32_t{Senders::lanes});
      ptx::mbarrier_init(&shared.outbox_returns, returners);
    } else if (warp == 1 && plan.split.value() > 1) {
      const int each = plan.owned_warps.value();
      const int owned = std::clamp(plan.live_warps - role.part * each, 0, each);
      ptx::mbarrier_init(&shared.stages_read, plan.split.value() * warps);
      ptx::mbarrier_init(&shared.lent, 1);
      expect_bytes(shared.lent, owned * (plan.split.value() - 1) * plan.lent_bytes);
    }
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  __syncthreads();
  if (plan.cluster() == 1) return;
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();
}

/// A whole block of block_lanes lanes.
template <class Custom>
WEFT_DEVICE void run_block(const GemmJob& job, const Operands& operands, const Custom& custom,
                           Shared& shared) {
  const BlockPlan& plan = operands.plan;
  const int lane = static_cast<int>(threadIdx.x);
  if (lane == block_lanes - 1) {
    prefetch_map(plan.one_box_rows > 0 ? operands.shards : operands.a.whole);
    prefetch_map(operands.b.whole);
    if (plan.a.edge_rows > 0) prefetch_map(operands.a.edge);
    if (plan.b.edge_rows > 0) prefetch_map(operands.b.edge);
  }
  const int warp = uniform(lane / warp_lanes);
  const Role role(plan);
  init_barriers(plan, role, warp, shared);

  if (warp == block_lanes / warp_lanes - 1) {
    if (is_elected()) Loader(job, operands, role, shared).run();
    return;
  }
  await_previous_kernel();
  if (warp < plan.multipliers * warpgroup_warps) {
    if (plan.swapped) return Multiplier<true>(job, plan, role, warp, shared).run(custom);
    Multiplier<false>(job, plan, role, warp, shared).run(custom);
  } else if (warp >= multiplier_lanes / warp_lanes) {
    OutboxLoop loop(plan, shared);
    const Senders senders(&shared.pulled, plan.outbox_bytes);
    if (plan.stores_pieces) return store_piece(senders, job, plan, role, loop);
    with_family(job, [&](auto family) WEFT_INLINED {
      run_fused<decltype(family)::value>(senders, {role.team, role.part}, job, loop, shared.fused);
    });
  }
}

/// wgmma exists in sm_90a alone. Any other build of the kernel is empty, and has fewer lanes, by
/// which the host can tell.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr int built_lanes = block_lanes;
#else
inline constexpr int built_lanes = warp_lanes;
#endif

template <class Custom>
__global__ void __launch_bounds__(built_lanes, 1)
    gemm_kernel([[maybe_unused]] WEFT_GRID_CONSTANT Parameters all,
                [[maybe_unused]] WEFT_GRID_CONSTANT Custom custom) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ Shared block_memory[];  // NOLINT
  run_block(all.job, all.operands, custom, block_memory[0]);
#endif
}

}  // namespace weft::device::inline nvidia::hopper
