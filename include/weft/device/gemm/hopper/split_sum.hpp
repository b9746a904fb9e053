#pragma once

#include <cuda/ptx>

#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// Adds up what the blocks of a team have summed over their parts of K. Each warp's sums have an
/// *owner* among the blocks. The warps of that number in the other blocks *lend* it theirs: they
/// store them where its stages were. The order of the terms is fixed, so every run gives the same
/// bits.
///
/// Ordering. No warp lends before all of the team have read their last stage. An asynchronous store
/// releases its bytes at the cluster's scope as it counts them at the barrier, so it needs no
/// fence. A block outlives all that is sent to it, because it waits for that.
template <bool Swapped>
class SplitSum {
 public:
  WEFT_DEVICE SplitSum(const BlockPlan& plan, int part, int warp, Shared& shared)
      : plan_(plan), part_(part), warp_(warp), shared_(shared) {}

  /// Only the owner's sums mean anything afterwards.
  WEFT_DEVICE void run(Sums& sums) const {
    const int first_block = static_cast<int>(cluster_rank()) - part_;
    ClusterBarriers(&shared_.stages_read, {first_block, 1, plan_.split.value()}).arrive(0);
    const int owner = plan_.owned_warps.quotient(warp_);
    const int first_place = plan_.owned_warps.remainder(warp_) * lenders();
    await_phase(shared_.stages_read, 0);
    if (warp_ >= plan_.live_warps) return;
    if (owner == part_) return add(sums, place(first_place));
    lend(sums, place(first_place + (part_ < owner ? part_ : part_ - 1)), first_block + owner);
  }

 private:
  [[nodiscard]] WEFT_DEVICE int lenders() const { return plan_.split.value() - 1; }

  /// Of a lane's first four sums. The next lie after those of its warp.
  [[nodiscard]] WEFT_DEVICE const float4* place(int number) const {
    return reinterpret_cast<const float4*>(&shared_.pool[number * plan_.lent_bytes]) +
           multiplier_lane() % warp_lanes;
  }

  /// Calls `visit(i, offset)` for the four sums from the `i`th on, and for where they lie.
  template <class Visit>
  WEFT_DEVICE void for_each_four(const Visit& visit) const {
    constexpr int all = std::tuple_size_v<Sums>;
    constexpr int halves = Swapped ? 2 : 1;
    WEFT_UNROLL
    for (int four = 0; four < all / 4; ++four) {
      if (four * 4 % lent_batch == 0 && four * 4 >= plan_.lent_sums) break;
      visit(four % halves * (all / 2) + four / halves * 4, four * warp_lanes);
    }
  }

  WEFT_DEVICE void lend(const Sums& sums, const float4* to, int block) const {
    const std::uint32_t first = cluster_address(to, block);
    const std::uint32_t barrier = cluster_address(&shared_.lent, block);
    for_each_four([&](int i, int offset) WEFT_INLINED {
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
          " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(first + 16 * offset),
          "f"(sums[i]), "f"(sums[i + 1]), "f"(sums[i + 2]), "f"(sums[i + 3]), "r"(barrier)
          : "memory");
    });
  }

  WEFT_DEVICE void add(Sums& sums, const float4* from) const {
    namespace ptx = cuda::ptx;
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &shared_.lent, 0)) {
    }
    WEFT_NO_UNROLL
    for (int lender = 0; lender < lenders(); ++lender, from += plan_.lent_bytes / 16U) {
      for_each_four([&](int i, int offset) WEFT_INLINED {
        const float4 terms = from[offset];
        sums[i] += terms.x;
        sums[i + 1] += terms.y;
        sums[i + 2] += terms.z;
        sums[i + 3] += terms.w;
      });
    }
  }

  const BlockPlan& plan_;
  int part_;
  int warp_;
  Shared& shared_;
};

}  // namespace weft::device::inline nvidia::hopper
