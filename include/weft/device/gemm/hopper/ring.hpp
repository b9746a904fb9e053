#pragma once

#include <cuda/ptx>

#include <array>
#include <cstdint>

#include "weft/device/platform.hpp"

namespace weft::device::inline nvidia::hopper {

/// The barriers over which warps of a block hand up to `Slots` buffers in shared memory back and
/// forth. An arrival releases and a wait acquires, so a buffer's accesses never overlap across a
/// handover.
template <int Slots>
class Ring {
 public:
  /// Each warp keeps its own.
  struct Position {
    int slot = 0;
    std::uint32_t lap = 0;

    WEFT_DEVICE void advance(int slots_in_use) {
      if (++slot < slots_in_use) return;
      slot = 0;
      lap ^= 1;
    }
  };

  WEFT_DEVICE void init(std::uint32_t fillers, std::uint32_t emptiers) {
    for (int slot = 0; slot < Slots; ++slot) {
      cuda::ptx::mbarrier_init(&full_[slot], fillers);
      cuda::ptx::mbarrier_init(&empty_[slot], emptiers);
    }
  }

  WEFT_DEVICE void await_empty(Position at) { await(empty_[at.slot], at.lap ^ 1); }
  WEFT_DEVICE void await_full(Position at) { await(full_[at.slot], at.lap); }
  WEFT_DEVICE void mark_full(Position at) { cuda::ptx::mbarrier_arrive(&full_[at.slot]); }
  WEFT_DEVICE void mark_empty(Position at) { cuda::ptx::mbarrier_arrive(&empty_[at.slot]); }

  /// The slot will be full once TMA has reported this many bytes to its `full_barrier`.
  WEFT_DEVICE void expect_bytes(Position at, std::uint32_t bytes) {
    namespace ptx = cuda::ptx;
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                   full_barrier(at), bytes);
  }
  WEFT_DEVICE std::uint64_t* full_barrier(Position at) { return &full_[at.slot]; }

  /// Arrives in a block of the cluster. Relaxed, and so only for buffers whose sole reader was a
  /// wgmma that has been waited for: nothing is left in flight for a release to order.
  WEFT_DEVICE void mark_empty_in(std::uint32_t block, Position at) {
    namespace ptx = cuda::ptx;
    auto* barrier = static_cast<std::uint64_t*>(__cluster_map_shared_rank(&empty_[at.slot], block));
    ptx::mbarrier_arrive(ptx::sem_relaxed, ptx::scope_cluster, ptx::space_cluster, barrier);
  }

 private:
  WEFT_DEVICE static void await(std::uint64_t& barrier, std::uint32_t parity) {
    while (!cuda::ptx::mbarrier_try_wait_parity(&barrier, parity)) {
    }
  }

  std::array<std::uint64_t, Slots> full_;
  std::array<std::uint64_t, Slots> empty_;
};

}  // namespace weft::device::inline nvidia::hopper
