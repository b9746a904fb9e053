#pragma once

#include <cuda.h>
#include <cuda/ptx>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "weft/device/gemm/hopper/wgmma.hpp"
#include "weft/device/platform.hpp"

// Loads of operands by TMA, with the cache hints that libcu++ does not wrap.

namespace weft::device::inline nvidia::hopper {

/// Picks one lane of a whole warp. The compiler then knows that it runs alone, and spares each TMA
/// instruction a loop over the lanes, which would take 70 cycles.
WEFT_DEVICE bool is_elected() {
  int elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.s32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// Tells the compiler that a value is the same in all lanes, as wgmma's and TMA's operands must be.
template <class T>
WEFT_DEVICE T uniform(T value) {
  return __shfl_sync(~0U, value, 0);
}

/// What one instruction loads: where it begins in a tensor map, and in a stage.
struct Box {
  int x;
  int y;
  int offset;
};

/// The boxes in which an operand's part of a stage comes: runs of them, along M or N.
///
/// TMA is slow to make up rows beyond an operand's end. So a shorter box with the operand's last
/// rows stands in for each that begins at the *edge* or after it. What else the stage then holds
/// goes into sums that nobody looks at.
struct Boxes {
  Major major;
  int rows;  ///< Along M or N.
  int runs;
  int run_step;
  int per_run;
  int box_step;
  int offset;
  int edge = std::numeric_limits<int>::max();
  int edge_rows = 0;

  [[nodiscard]] constexpr int bytes() const { return runs * per_run * rows * box_row_bytes; }

  /// How many arrive for a tile that begins at `first`.
  [[nodiscard]] WEFT_DEVICE int loaded_bytes(int first) const {
    int loaded = bytes();
    WEFT_NO_UNROLL
    for (int run = runs - 1; run >= 0 && first + run * run_step >= edge; --run) {
      loaded -= (rows - edge_rows) * box_row_bytes;
    }
    return loaded;
  }

  [[nodiscard]] WEFT_DEVICE Box at(int first, int step, int run, int box) const {
    const int mn = first + run * run_step + box * box_step;
    const int k = step * box_side;
    return {major == Major::k ? k : mn, major == Major::k ? mn : k,
            offset + (run * per_run + box) * rows * box_row_bytes};
  }

  /// The same box in the next step.
  [[nodiscard]] WEFT_DEVICE Box after(const Box& box) const {
    const int along_x = major == Major::k ? box_side : 0;
    return {box.x + along_x, box.y + box_side - along_x, box.offset};
  }

  /// Takes every `pace`th run. A weave has many, so their loop only adds.
  template <class Visit>
  WEFT_DEVICE void for_each(int first, int step, int first_run, int pace,
                            const Visit& visit) const {
    const Box on{major == Major::k ? 0 : pace * run_step, major == Major::k ? pace * run_step : 0,
                 pace * per_run * rows * box_row_bytes};
    WEFT_NO_UNROLL
    for (int number = 0; number < per_run; ++number) {
      Box box = at(first, step, first_run, number);
      WEFT_NO_UNROLL
      for (int run = first_run; run < runs; run += pace) {
        visit(box);
        box = {box.x + on.x, box.y + on.y, box.offset + on.offset};
      }
    }
  }
};

/// What `streams` is the first to leave L2. All else keeps its priority: with evict_normal, lines
/// that many SMs load at once come markedly slower.
WEFT_DEVICE std::uint64_t cache_policy(bool streams) {
  std::uint64_t first = 0;
  std::uint64_t unchanged = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_unchanged.b64 %0;" : "=l"(unchanged));
  return streams ? first : unchanged;
}

WEFT_DEVICE void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

WEFT_DEVICE void prefetch_box(const CUtensorMap& map, const Box& box) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map), "r"(box.x),
               "r"(box.y));
}

/// From a map of three dimensions, all of the third.
WEFT_DEVICE void load_stack(const CUtensorMap& map, const Box& box, std::byte* stage,
                            std::uint64_t* barrier) {
  namespace ptx = cuda::ptx;
  const std::int32_t at[]{box.x, box.y, 0};  // NOLINT(modernize-avoid-c-arrays): for libcu++.
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, stage + box.offset, &map, at,
                            barrier);
}

/// Into the blocks of the cluster that a mask names, or with none into this one.
WEFT_DEVICE void load_box(const CUtensorMap& map, const Box& box, std::byte* stage,
                          std::uint64_t* barrier, std::uint64_t policy,
                          std::optional<std::uint16_t> blocks) {
  const std::uint32_t to = shared_address(stage) + box.offset;
  if (blocks) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(to),
        "l"(&map), "r"(box.x), "r"(box.y), "r"(shared_address(barrier)), "h"(*blocks), "l"(policy)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
        "l"(&map), "r"(box.x), "r"(box.y), "r"(shared_address(barrier)), "l"(policy)
        : "memory");
  }
}

}  // namespace weft::device::inline nvidia::hopper
