#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda/atomic>

#include <array>
#include <atomic>
#include <cstdint>
#include <type_traits>

#include "weft/numbers.hpp"

#define WEFT_PLATFORM nvidia
/// A kernel parameter that stays in constant memory even if its address is taken.
#define WEFT_GRID_CONSTANT const __grid_constant__

#include "weft/device/platform/gpu.hpp"

namespace weft::device::inline nvidia {

inline constexpr Backend this_backend = Backend::cuda;
inline constexpr int crew_lanes = 32;
using WholeTeam = BlockTeam<512>;

/// To global memory. The assembly keeps the compiler from splitting the store into words.
WEFT_DEVICE void store_pack(std::byte* address, const Pack& pack) {
  const auto& words = pack.words;
  asm("st.global.wb.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]), "r"(words[1]),
      "r"(words[2]), "r"(words[3])
      : "memory");
}

/// What these two touch is the first to leave the cache.
WEFT_DEVICE Pack load_streaming(const std::byte* address) {
  const uint4 words = __ldcs(reinterpret_cast<const uint4*>(address));
  return {{words.x, words.y, words.z, words.w}};
}

WEFT_DEVICE void store_streaming(std::byte* address, const Pack& pack) {
  const auto& words = pack.words;
  asm("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]), "r"(words[1]),
      "r"(words[2]), "r"(words[3])
      : "memory");
}

WEFT_DEVICE bool is_global(const void* address) { return __isGlobal(address) != 0; }

WEFT_DEVICE void sync_crew() { __syncwarp(); }
WEFT_DEVICE bool any_in_crew(bool vote) { return __any_sync(~0U, vote ? 1 : 0) != 0; }
WEFT_DEVICE std::uint32_t shuffle_in_crew(std::uint32_t word, int lane) {
  return __shfl_sync(~0U, word, lane);
}

template <Scope Among>
inline constexpr cuda::thread_scope native_scope =
    std::array{cuda::thread_scope_block, cuda::thread_scope_device,
               cuda::thread_scope_system}[static_cast<int>(Among)];

WEFT_DEVICE cuda::memory_order native(std::memory_order order) {
  return static_cast<cuda::memory_order>(order);
}

template <Scope Among, class T>
WEFT_DEVICE auto atomic_at(const T* address) {
  return cuda::atomic_ref<T, native_scope<Among>>(*const_cast<T*>(address));
}

template <Scope Among = Scope::system>
WEFT_DEVICE void fence(std::memory_order order) {
  cuda::atomic_thread_fence(native(order), native_scope<Among>);
}

template <class T>
WEFT_DEVICE void store_signal(T* address, T value) {
  atomic_at<Scope::system>(address).store(value, cuda::memory_order_relaxed);
}

WEFT_DEVICE void release_with_signal() { fence(std::memory_order_release); }

/// Two 64-bit atomics in one instruction.
WEFT_DEVICE std::array<std::uint64_t, 2> load_relaxed_pair(const std::byte* address) {
  std::array<std::uint64_t, 2> pair;
  asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(pair[0]), "=l"(pair[1])
               : "l"(address));
  return pair;
}

WEFT_DEVICE void store_relaxed_pair(std::byte* address, std::array<std::uint64_t, 2> pair) {
  asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(pair[0]),
               "l"(pair[1]));
}

/// A kernel may be launched while the one before it is ending, and so begins with this.
WEFT_DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel's blocks take SMs once all of this one's have called it. Not for a kernel
/// that may still wait for a peer, which could need those SMs.
WEFT_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

WEFT_DEVICE void relax(std::uint32_t spins) {
  if (spins > spins_per_check) __nanosleep(200);
}

template <class Byte>
inline constexpr auto fp8_format = std::is_same_v<Byte, e4m3> ? __NV_E4M3 : __NV_E5M2;

template <class Narrow>
WEFT_DEVICE std::array<float, 4 / sizeof(Narrow)> widen_word(std::uint32_t word) {
  if constexpr (std::is_same_v<Narrow, bf16>) {
    return {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000)};
  } else if constexpr (std::is_same_v<Narrow, fp16>) {
    return {__half2float(__ushort_as_half(word & 0xffff)),
            __half2float(__ushort_as_half(word >> 16))};
  } else {
    const float2 low = __half22float2(__nv_cvt_fp8x2_to_halfraw2(word, fp8_format<Narrow>));
    const float2 high = __half22float2(__nv_cvt_fp8x2_to_halfraw2(word >> 16, fp8_format<Narrow>));
    return {low.x, low.y, high.x, high.y};
  }
}

template <class Narrow>
WEFT_DEVICE std::uint32_t narrow_word(const std::array<float, 4 / sizeof(Narrow)>& values) {
  std::uint32_t word = 0;
  if constexpr (std::is_same_v<Narrow, bf16>) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(values[0], values[1]);
    memcpy(&word, &pair, sizeof(word));
  } else if constexpr (std::is_same_v<Narrow, fp16>) {
    const __half2 pair = __floats2half2_rn(values[0], values[1]);
    memcpy(&word, &pair, sizeof(word));
  } else {
    const auto pair = [](float low, float high) -> std::uint32_t {
      return __nv_cvt_float2_to_fp8x2({low, high}, __NV_SATFINITE, fp8_format<Narrow>);
    };
    word = pair(values[0], values[1]) | (pair(values[2], values[3]) << 16);
  }
  return word;
}

}  // namespace weft::device::inline nvidia

#include "weft/device/platform/gpu_parts.hpp"
#include "weft/device/platform/gpu_warps.hpp"
