#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What CUDA and HIP spell alike.

#define WEFT_GPU_COMPILER
#define WEFT_DEVICE __device__ __forceinline__
/// For code that is long and seldom run: a jump over it would miss the instruction cache.
#define WEFT_OUT_OF_LINE __device__ __attribute__((noinline)) inline
/// For a long lambda, whose captures would otherwise be read through local memory.
#define WEFT_INLINED __attribute__((always_inline))
#define WEFT_UNROLL _Pragma("unroll")
#define WEFT_NO_UNROLL _Pragma("unroll 1")

namespace weft::device::inline WEFT_PLATFORM {

inline constexpr bool has_streams = true;

inline constexpr int pack_bytes = 16;

struct alignas(pack_bytes) Pack {
  std::array<std::uint32_t, 4> words;
};

WEFT_DEVICE Pack load_pack(const std::byte* address) {
  const uint4 words = *reinterpret_cast<const uint4*>(address);
  return {{words.x, words.y, words.z, words.w}};
}

/// Slots stay in the cache. Streaming stores are ordered like any other.
constexpr bool streams_into_slots(std::ptrdiff_t /*bytes*/) { return false; }
WEFT_DEVICE void finish_streaming() {}
WEFT_DEVICE void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  memcpy(to, from, bytes);
}

WEFT_DEVICE int lowest_bit(std::uint64_t bits) {
  return static_cast<int>(__ffsll(static_cast<long long>(bits))) - 1;
}

WEFT_DEVICE float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

/// A check crosses PCIe, so a wait makes one only every millisecond or so.
inline constexpr std::uint32_t spins_per_check = 2048;

WEFT_DEVICE std::uint32_t shuffle_in_crew(std::uint32_t word, int lane);

/// What all teams of a GPU have in common, unless they know better.
template <int Lanes>
struct GpuLanes {
  static constexpr int lanes = Lanes;
  static constexpr int copy_batch = 8;
  static constexpr int reduce_batch = 2;
  static constexpr int reduce_group = 4;

  WEFT_DEVICE static std::uint32_t shuffle(std::uint32_t word, int lane) {
    return Lanes == 1 ? word : shuffle_in_crew(word, lane);
  }
};

template <int Lanes>
struct BlockTeam : GpuLanes<Lanes> {
  WEFT_DEVICE static int lane() { return static_cast<int>(threadIdx.x); }
  WEFT_DEVICE static void sync() { __syncthreads(); }
  WEFT_DEVICE static bool any(bool vote) { return __syncthreads_or(vote ? 1 : 0) != 0; }
};

}  // namespace weft::device::inline WEFT_PLATFORM
