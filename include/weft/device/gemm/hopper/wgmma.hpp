#pragma once

#include <array>
#include <cstdint>

#include "weft/device/platform.hpp"
#include "weft/types.hpp"

// The Hopper instructions that libcu++ does not wrap.

namespace weft::device::inline nvidia::hopper {

/// Which index of an operand is contiguous in memory: K, or the other one (M for A, N for B).
enum class Major { k, mn };

/// Operands lie in shared memory as TMA delivers them: in boxes of 64x64 elements, whose 128-byte
/// rows are swizzled.
inline constexpr int box_side = 64;
inline constexpr int box_row_bytes = 2 * box_side;
inline constexpr int box_bytes = box_side * box_row_bytes;
inline constexpr int instruction_depth = 16;

/// A warpgroup's sums for 64 rows and up to four boxes of B. Lane l of warp w holds, of each 8
/// columns, the pair at 2 * (l % 4): first from row 16 * w + l / 4, then from the row 8 below.
inline constexpr int sums_per_box = 32;
using Sums = std::array<float, 128>;

WEFT_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// All of a matrix descriptor but its address; the offsets are as PTX names them.
constexpr std::uint64_t layout(std::uint64_t leading_bytes, std::uint64_t stride_bytes,
                               bool swizzled) {
  return (leading_bytes / 16 << 16) | (stride_bytes / 16 << 32) | (swizzled ? 1ULL << 62 : 0);
}

constexpr std::uint64_t box_layout(Major major) {
  return layout(major == Major::k ? 16 : box_bytes, 8UL * box_row_bytes, true);
}

/// From one instruction's part of a box to the next one's.
constexpr int step_bytes(Major major) {
  return instruction_depth * (major == Major::k ? 2 : box_row_bytes);
}

/// Short strips of a column-major A come in slivers instead: boxes of 8 rows, not swizzled.
inline constexpr int sliver_rows = 8;
inline constexpr std::uint64_t sliver_layout = layout(8UL * 16, 16UL * box_side, false);
inline constexpr int sliver_step_bytes = instruction_depth * 16;

WEFT_DEVICE std::uint32_t descriptor_address(const void* start) {
  return (shared_address(start) & 0x3ffff) / 16;
}

/// It leaves the upper half as it is, which spares each instruction some arithmetic.
WEFT_DEVICE std::uint64_t describe(std::uint64_t layout, std::uint32_t address) {
  return (layout >> 32 << 32) | (static_cast<std::uint32_t>(layout) + address);
}

// clang-format off
#define WEFT_SUM(i) "+f"(sums[(First + (i)) % 128])
#define WEFT_SUMS_4(i) WEFT_SUM(i), WEFT_SUM((i) + 1), WEFT_SUM((i) + 2), WEFT_SUM((i) + 3)
#define WEFT_SUMS_16(i) WEFT_SUMS_4(i), WEFT_SUMS_4((i) + 4), WEFT_SUMS_4((i) + 8), WEFT_SUMS_4((i) + 12)
#define WEFT_SUMS_64(i) WEFT_SUMS_16(i), WEFT_SUMS_16((i) + 16), WEFT_SUMS_16((i) + 32), WEFT_SUMS_16((i) + 48)
#define WEFT_N32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WEFT_N64 WEFT_N32 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WEFT_N72 WEFT_N64 ", %32, %33, %34, %35"
#define WEFT_N80 WEFT_N72 ", %36, %37, %38, %39"
#define WEFT_N88 WEFT_N80 ", %40, %41, %42, %43"
#define WEFT_N96 WEFT_N88 ", %44, %45, %46, %47"
#define WEFT_N104 WEFT_N96 ", %48, %49, %50, %51"
#define WEFT_N112 WEFT_N104 ", %52, %53, %54, %55"
#define WEFT_N120 WEFT_N112 ", %56, %57, %58, %59"
#define WEFT_N128 WEFT_N120 ", %60, %61, %62, %63"
#define WEFT_N160 WEFT_N128 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define WEFT_N192 WEFT_N160 \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define WEFT_N224 WEFT_N192 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define WEFT_N256 WEFT_N224 \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WEFT_WGMMA(n, type) asm volatile( \
  "{ .reg .pred p; setp.ne.s32 p, %132, 0;" \
  "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" WEFT_N##n \
  "}, %128, %129, p, 1, 1, %130, %131; }" \
  : WEFT_SUMS_64(0), WEFT_SUMS_64(64) \
  : "l"(a), "l"(b), "n"(A == Major::mn ? 1 : 0), "n"(B == Major::mn ? 1 : 0), "r"(adds))
#define WEFT_WGMMA_OF_WIDTH(n) \
  if constexpr (Width == (n) && Operands == Type::bf16) WEFT_WGMMA(n, "bf16"); \
  if constexpr (Width == (n) && Operands == Type::fp16) WEFT_WGMMA(n, "f16")
// clang-format on

/// Starts sums += a b, or sums = a b if `adds` is 0, for the sums from `First` on.
template <Type Operands, Major A, Major B, int Width, int First>
WEFT_DEVICE void start_wgmma(Sums& sums, std::uint64_t a, std::uint64_t b, int adds) {
  WEFT_WGMMA_OF_WIDTH(32);
  WEFT_WGMMA_OF_WIDTH(64);
  WEFT_WGMMA_OF_WIDTH(72);
  WEFT_WGMMA_OF_WIDTH(80);
  WEFT_WGMMA_OF_WIDTH(88);
  WEFT_WGMMA_OF_WIDTH(96);
  WEFT_WGMMA_OF_WIDTH(104);
  WEFT_WGMMA_OF_WIDTH(112);
  WEFT_WGMMA_OF_WIDTH(120);
  WEFT_WGMMA_OF_WIDTH(128);
  WEFT_WGMMA_OF_WIDTH(160);
  WEFT_WGMMA_OF_WIDTH(192);
  WEFT_WGMMA_OF_WIDTH(224);
  WEFT_WGMMA_OF_WIDTH(256);
}

#undef WEFT_WGMMA_OF_WIDTH
#undef WEFT_WGMMA
#undef WEFT_N256
#undef WEFT_N224
#undef WEFT_N192
#undef WEFT_N160
#undef WEFT_N128
#undef WEFT_N120
#undef WEFT_N112
#undef WEFT_N104
#undef WEFT_N96
#undef WEFT_N88
#undef WEFT_N80
#undef WEFT_N72
#undef WEFT_N64
#undef WEFT_N32
#undef WEFT_SUMS_64
#undef WEFT_SUMS_16
#undef WEFT_SUMS_4
#undef WEFT_SUM

WEFT_DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
WEFT_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int StillRunning>
WEFT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(StillRunning) : "memory");
}

/// Keeps the compiler from moving an access to the sums in among the instructions that own them.
WEFT_DEVICE void pin(Sums& sums) {
  WEFT_UNROLL
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// Tells the compiler that whatever the registers hold will do.
WEFT_DEVICE void take_as_is(Sums& sums) {
  WEFT_UNROLL
  for (float& sum : sums) asm volatile("" : "=f"(sum));
}

/// Stores a warp's 16x16 tile of 16-bit values. Lane l passes the address of row l % 16, column
/// 8 * (l / 16).
WEFT_DEVICE void store_16x16(void* address, const std::array<std::uint32_t, 4>& pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(address)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

/// Stores four 8x8 tiles transposed. Lane l passes the address of row l % 8 of tile l / 8.
WEFT_DEVICE void store_transposed(void* address, const std::array<std::uint32_t, 4>& pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(address)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

}  // namespace weft::device::inline nvidia::hopper
