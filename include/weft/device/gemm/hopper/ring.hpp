#pragma once

#include <cuda/ptx>

#include <array>
#include <cstdint>

#include "weft/device/gemm/hopper/wgmma.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline nvidia::hopper {

/// The compiler takes a loop in assembly for uniform, and so keeps what surrounds it in the uniform
/// registers that wgmma and TMA need.
WEFT_DEVICE void await_phase(std::uint32_t barrier, std::uint32_t parity) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
      "@!p bra.uni again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

WEFT_DEVICE void await_phase(std::uint64_t& barrier, std::uint32_t parity) {
  await_phase(shared_address(&barrier), parity);
}

/// Arrives at a barrier, whose phase then also waits for so many bytes.
WEFT_DEVICE void expect_bytes(std::uint64_t& barrier, std::uint32_t bytes) {
  namespace ptx = cuda::ptx;
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier,
                                 bytes);
}

WEFT_DEVICE std::uint32_t cluster_rank() { return cuda::ptx::get_sreg_cluster_ctarank(); }

/// Where something in this block's shared memory lies in another's.
WEFT_DEVICE std::uint32_t cluster_address(const void* own, std::uint32_t block) {
  std::uint32_t address = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(own)), "r"(block));
  return address;
}

/// Some blocks of a cluster, by their ranks in it.
struct Blocks {
  int first;
  int step;
  int count;
};

/// Barriers that a warp arrives at in several blocks, with a lane for each. Arrivals are relaxed,
/// and so only give back buffers whose readers have been waited for: nothing is left in flight for
/// a release to order.
class ClusterBarriers {
 public:
  WEFT_DEVICE ClusterBarriers(std::uint64_t* first, Blocks blocks) {
    const auto lane = static_cast<int>(cuda::ptx::get_sreg_laneid());
    arrives_ = lane < blocks.count ? 1 : 0;
    first_ = cluster_address(first, blocks.first + (lane < blocks.count ? lane * blocks.step : 0));
  }

  WEFT_DEVICE void arrive(int barrier, bool wanted = true) const {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0;"
        "@p mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%0]; }" ::"r"(first_ +
                                                                                  8 * barrier),
        "r"(wanted ? arrives_ : 0)
        : "memory");
  }

 private:
  std::uint32_t first_;
  std::uint32_t arrives_;
};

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
  WEFT_DEVICE ClusterBarriers empty_barriers(Blocks blocks) { return {empty_.data(), blocks}; }

  /// The slot will be full once TMA has reported this many bytes to its `full_barrier`.
  WEFT_DEVICE void expect_bytes(Position at, std::uint32_t bytes) {
    hopper::expect_bytes(full_[at.slot], bytes);
  }
  WEFT_DEVICE std::uint64_t* full_barrier(Position at) { return &full_[at.slot]; }

 private:
  static_assert(Slots <= 32);

  std::array<std::uint64_t, Slots> full_;
  std::array<std::uint64_t, Slots> empty_;
};

}  // namespace weft::device::inline nvidia::hopper
