#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda/atomic>

#include <array>
#include <cstdint>
#include <type_traits>

#include "weft/numbers.hpp"

#define WEFT_PLATFORM nvidia
/// A kernel parameter that stays in constant memory even if its address is taken.
#define WEFT_GRID_CONSTANT const __grid_constant__

#include "weft/device/platform/gpu.hpp"

namespace weft::device::inline nvidia {

/// To global memory. The intrinsic keeps the compiler from splitting the store into words.
WEFT_DEVICE void store_pack(std::byte* address, const Pack& pack) {
  const auto& words = pack.words;
  __stwb(reinterpret_cast<uint4*>(address), make_uint4(words[0], words[1], words[2], words[3]));
}

template <class T>
WEFT_DEVICE auto system_atomic(const T* address) {
  return cuda::atomic_ref<T, cuda::thread_scope_system>(*const_cast<T*>(address));
}

template <class T>
WEFT_DEVICE T load_acquire(const T* address) {
  return system_atomic(address).load(cuda::memory_order_acquire);
}

template <class T>
WEFT_DEVICE void store_release(T* address, T value) {
  system_atomic(address).store(value, cuda::memory_order_release);
}

template <class T>
WEFT_DEVICE T load_relaxed(const T* address) {
  return system_atomic(address).load(cuda::memory_order_relaxed);
}

template <class T>
WEFT_DEVICE void store_relaxed(T* address, T value) {
  system_atomic(address).store(value, cuda::memory_order_relaxed);
}

template <class T>
WEFT_DEVICE T exchange_relaxed(T* address, T value) {
  return system_atomic(address).exchange(value, cuda::memory_order_relaxed);
}

WEFT_DEVICE void relax(std::uint64_t spins) {
  if (spins > spins_per_check) __nanosleep(200);
}

template <class Half>
WEFT_DEVICE std::array<float, 2> widen_pair(std::uint32_t word) {
  if constexpr (std::is_same_v<Half, bf16>) {
    return {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000)};
  } else {
    return {__half2float(__ushort_as_half(word & 0xffff)),
            __half2float(__ushort_as_half(word >> 16))};
  }
}

template <class Half>
WEFT_DEVICE std::uint32_t narrow_pair(float low, float high) {
  std::uint32_t word = 0;
  if constexpr (std::is_same_v<Half, bf16>) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    memcpy(&word, &pair, sizeof(word));
  } else {
    const __half2 pair = __floats2half2_rn(low, high);
    memcpy(&word, &pair, sizeof(word));
  }
  return word;
}

}  // namespace weft::device::inline nvidia
