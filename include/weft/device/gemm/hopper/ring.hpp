#pragma once

#include <cuda/ptx>

#include <array>
#include <cstdint>

#include "weft/device/platform.hpp"

namespace weft::device::inline nvidia::hopper {

WEFT_DEVICE void await_phase(std::uint64_t& barrier, std::uint32_t parity) {
  while (!cuda::ptx::mbarrier_try_wait_parity(&barrier, parity)) {
  }
}

/// Arrives in a block of the cluster. Relaxed, and so only to give back a buffer whose readers have
/// been waited for: nothing is left in flight for a release to order.
WEFT_DEVICE void give_back_in(std::uint32_t block, std::uint64_t& barrier) {
  namespace ptx = cuda::ptx;
  auto* theirs = static_cast<std::uint64_t*>(__cluster_map_shared_rank(&barrier, block));
  ptx::mbarrier_arrive(ptx::sem_relaxed, ptx::scope_cluster, ptx::space_cluster, theirs);
}

/// The barriers over which warps of a block hand up to `Slots` buffers in shared memory back and
/// forth. An arrival releases and a wait acquires, so a buffer's accesses never overlap across a
/// handover.
template <int Slots>
class Ring {
 public:
  /// Each warp keeps its own. Laps may differ in length, so each slot counts its own.
  struct Position {
    int slot = 0;
    std::uint32_t odd_laps = 0;

    WEFT_DEVICE void keep_below(int slots) { slot = slot < slots ? slot : 0; }
    WEFT_DEVICE void advance() { odd_laps ^= 1U << slot++; }
    [[nodiscard]] WEFT_DEVICE std::uint32_t parity() const { return odd_laps >> slot & 1; }
  };

  WEFT_DEVICE void init(int slot, std::uint32_t fillers, std::uint32_t emptiers) {
    cuda::ptx::mbarrier_init(&full_[slot], fillers);
    cuda::ptx::mbarrier_init(&empty_[slot], emptiers);
  }

  WEFT_DEVICE void await_empty(Position at) { await_phase(empty_[at.slot], at.parity() ^ 1); }
  WEFT_DEVICE void await_full(Position at) { await_phase(full_[at.slot], at.parity()); }
  WEFT_DEVICE void mark_full(Position at) { cuda::ptx::mbarrier_arrive(&full_[at.slot]); }
  WEFT_DEVICE void mark_empty(Position at) { cuda::ptx::mbarrier_arrive(&empty_[at.slot]); }
  WEFT_DEVICE void mark_empty_in(std::uint32_t block, int slot) {
    give_back_in(block, empty_[slot]);
  }

  /// The slot will be full once TMA has reported this many bytes to its `full_barrier`.
  WEFT_DEVICE void expect_bytes(Position at, std::uint32_t bytes) {
    namespace ptx = cuda::ptx;
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                   full_barrier(at), bytes);
  }
  WEFT_DEVICE std::uint64_t* full_barrier(Position at) { return &full_[at.slot]; }

 private:
  static_assert(Slots <= 32);

  std::array<std::uint64_t, Slots> full_;
  std::array<std::uint64_t, Slots> empty_;
};

}  // namespace weft::device::inline nvidia::hopper
