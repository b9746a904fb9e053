#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "weft/device/platform.hpp"

// The Hopper instructions that libcu++ does not wrap.

namespace weft::device::inline nvidia::hopper {

/// Which index of an operand is contiguous in memory: K, or the other one (M for A, N for B).
enum class Major { k, mn };

/// Operands lie in shared memory as TMA delivers them: in boxes of 64x64 elements, whose 128-byte
/// rows are swizzled.
inline constexpr int box_side = 64;
inline constexpr int box_bytes = box_side * box_side * 2;
inline constexpr int instruction_depth = 16;

/// A warpgroup's 64x256 sums. Lane l of warp w holds, of each 8 columns, the pair at 2 * (l % 4):
/// first from row 16 * w + l / 4, then from the row 8 below.
using Sums = std::array<float, 128>;

WEFT_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Describes the `step`th 16 of K in consecutive boxes.
template <Major Layout>
WEFT_DEVICE std::uint64_t describe(const void* boxes, int step) {
  constexpr int row_bytes = 2 * box_side;
  constexpr int step_bytes = instruction_depth * (Layout == Major::k ? 2 : row_bytes);
  constexpr std::uint64_t between_boxes = Layout == Major::k ? 16 : box_bytes;
  constexpr std::uint64_t between_8_rows = 8UL * row_bytes;
  constexpr std::uint64_t swizzle_128_bytes = 1;
  const std::uint64_t start = (shared_address(boxes) & 0x3ffff) / 16 + step * (step_bytes / 16);
  return start | (between_boxes / 16 << 16) | (between_8_rows / 16 << 32) |
         (swizzle_128_bytes << 62);
}

// clang-format off
#define WEFT_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define WEFT_SUMS_16(i) WEFT_SUMS_4(i), WEFT_SUMS_4((i) + 4), WEFT_SUMS_4((i) + 8), WEFT_SUMS_4((i) + 12)
#define WEFT_SUMS_64(i) WEFT_SUMS_16(i), WEFT_SUMS_16((i) + 16), WEFT_SUMS_16((i) + 32), WEFT_SUMS_16((i) + 48)
#define WEFT_WGMMA(type) asm volatile( \
  "{ .reg .pred keep; setp.ne.b32 keep, %130, 0;" \
  "wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type " {" \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127" \
  "}, %128, %129, keep, 1, 1, %131, %132; }" \
  : WEFT_SUMS_64(0), WEFT_SUMS_64(64) \
  : "l"(a), "l"(b), "r"(keep ? 1 : 0), "n"(A == Major::mn ? 1 : 0), "n"(B == Major::mn ? 1 : 0))
// clang-format on

/// Starts sums = a b, plus the old sums if `keep`.
template <class T, Major A, Major B>
WEFT_DEVICE void wgmma(Sums& sums, std::uint64_t a, std::uint64_t b, bool keep) {
  if constexpr (std::is_same_v<T, bf16>) {
    WEFT_WGMMA("bf16");
  } else {
    WEFT_WGMMA("f16");
  }
}

#undef WEFT_WGMMA
#undef WEFT_SUMS_64
#undef WEFT_SUMS_16
#undef WEFT_SUMS_4

WEFT_DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
WEFT_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int StillRunning>
WEFT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(StillRunning) : "memory");
}

/// Keeps the compiler from moving a use of the sums above the wait that makes them valid.
WEFT_DEVICE void pin(Sums& sums) {
  WEFT_UNROLL
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// Stores a warp's 16x16 tile of 16-bit values. Lane l passes the address of row l % 16, column
/// 8 * (l / 16).
WEFT_DEVICE void store_16x16(void* address, const std::array<std::uint32_t, 4>& pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(address)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

}  // namespace weft::device::inline nvidia::hopper
