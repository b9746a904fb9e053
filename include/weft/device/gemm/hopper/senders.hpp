#pragma once

#include <cuda/ptx>

#include <cstddef>
#include <cstdint>

#include "weft/device/gemm/hopper/tma.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline nvidia::hopper {

/// The three warps that take tiles from the outbox to the peers. They are few, so they leave whole
/// blocks of bytes to TMA.
///
/// Ordering. TMA works through the async proxy, which releases and acquires do not cover. So a
/// proxy fence stands wherever data passes between it and ordinary accesses: after the outbox is
/// written, after a push has completed and before the flag, and after the flag and before a pull.
template <int FirstLane>
class SenderWarps : public GpuLanes<96> {
 public:
  static constexpr int copy_batch = 11;

  /// `pulled` is a barrier that expects an arrival from each lane.
  WEFT_DEVICE SenderWarps(std::uint64_t* pulled, int outbox_bytes)
      : pulled_(pulled), outbox_bytes_(outbox_bytes) {}

  [[nodiscard]] WEFT_DEVICE int outbox_bytes() const { return outbox_bytes_; }

  WEFT_DEVICE static int lane() { return static_cast<int>(threadIdx.x) - FirstLane; }

  WEFT_DEVICE static void sync() { asm volatile("barrier.sync 1, %0;" ::"n"(lanes) : "memory"); }

  WEFT_DEVICE static bool any(bool vote) {
    int result = 0;
    asm volatile(
        "{ .reg .pred p; setp.ne.s32 p, %1, 0; barrier.red.or.pred p, 1, %2, p;"
        "selp.s32 %0, 1, 0, p; }"
        : "=r"(result)
        : "r"(vote ? 1 : 0), "n"(lanes)
        : "memory");
    return result != 0;
  }

  /// For each lane that has written to the outbox.
  WEFT_DEVICE static void show_outbox() { cuda::ptx::fence_proxy_async(cuda::ptx::space_shared); }

  WEFT_DEVICE static void push(const std::byte* outbox, std::byte* to, std::uint32_t bytes) {
    namespace ptx = cuda::ptx;
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to, outbox, bytes);
  }

  WEFT_DEVICE static bool is_in_outbox(const std::byte* address) {
    return __isShared(address) != 0;
  }

  WEFT_DEVICE static void push_rows(Rows outbox, Extent extent, Rows to) {
    constexpr int warps = lanes / 32;
    const int warp = uniform(lane() / 32);
    if (!is_elected()) return;
    WEFT_NO_UNROLL
    for (int row = warp; row < extent.rows; row += warps) {
      push(outbox.at(row, 0), to.at(row, 0), extent.bytes);
    }
  }

  /// Waits until no push of this lane reads the outbox any more.
  WEFT_DEVICE static void vacate_outbox() {
    namespace ptx = cuda::ptx;
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>{});
  }

  WEFT_DEVICE static void finish_pushes() {
    namespace ptx = cuda::ptx;
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
    ptx::fence_proxy_async(ptx::space_global);
  }

  WEFT_DEVICE void pull(const std::byte* from, std::byte* outbox, std::uint32_t bytes) const {
    namespace ptx = cuda::ptx;
    ptx::fence_proxy_async(ptx::space_global);
    ptx::mbarrier_expect_tx(ptx::sem_relaxed, ptx::scope_cta, ptx::space_shared, pulled_, bytes);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, outbox, from, bytes, pulled_);
  }

  WEFT_DEVICE void finish_pulls() const {
    const std::uint64_t phase = cuda::ptx::mbarrier_arrive(pulled_);
    while (!cuda::ptx::mbarrier_try_wait(pulled_, phase)) {
    }
  }

 private:
  std::uint64_t* pulled_;
  int outbox_bytes_;
};

}  // namespace weft::device::inline nvidia::hopper
