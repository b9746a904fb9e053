#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define WEFT_PLATFORM cpu
#define WEFT_DEVICE inline
#define WEFT_OUT_OF_LINE inline  // Inlined all the same, to be compiled for each vector width.
#define WEFT_INLINED
#define WEFT_UNROLL
#define WEFT_NO_UNROLL

#include "weft/device/platform/software_floats.hpp"

namespace weft::device::inline cpu {

inline constexpr Backend this_backend = Backend::cpu;

/// A CPU call has finished when it returns, so a failed one throws and has no stream to hold.
inline constexpr bool has_streams = false;

inline constexpr int crew_lanes = 32;  // Of the teams that tests emulate.

inline constexpr int pack_bytes = 64;
struct Pack {
  std::uint32_t words __attribute__((vector_size(pack_bytes)));
};

inline Pack load_unaligned(const std::byte* address) {
  Pack pack;
  std::memcpy(&pack, address, pack_bytes);
  return pack;
}

inline Pack load_pack(const std::byte* address) { return load_unaligned(address); }

inline void store_pack(std::byte* address, const Pack& pack) {
  std::memcpy(address, &pack, pack_bytes);
}

/// A core takes longer to own many lines that another has read than to write them to memory.
constexpr bool streams_into_slots(std::ptrdiff_t bytes) { return bytes > 4096; }

/// A memcpy whose stores pass the cache by.
///
/// Ordering. A release does not cover them until `finish_streaming` has been called.
inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::size_t done = 0;
#if defined(__x86_64__) && !defined(WEFT_SANITIZED)  // Sanitizers do not see these stores.
  constexpr std::size_t width = sizeof(__m128i);
  done = std::min(-reinterpret_cast<std::uintptr_t>(to) % width, bytes);
  if (done > 0) std::memcpy(to, from, done);
#pragma GCC unroll 4
  for (; done + width <= bytes; done += width) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
#endif
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

inline Pack load_streaming(const std::byte* address) { return load_pack(address); }

inline void store_streaming(std::byte* address, const Pack& pack) {
  stream_bytes(address, reinterpret_cast<const std::byte*>(&pack), pack_bytes);
}

inline void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

template <std::size_t Count>
std::array<Pack, Count> load_parts(const std::array<Part, Count>& parts) {
  std::array<Pack, Count> packs;
  for (std::size_t i = 0; i < Count; ++i) {
    if (parts[i].bytes == pack_bytes) {
      packs[i] = load_pack(parts[i].data);
    } else {
      Pack some{};
      std::copy_n(parts[i].data, parts[i].bytes, reinterpret_cast<std::byte*>(&some));
      packs[i] = some;
    }
  }
  return packs;
}

template <std::size_t Count>
void store_parts(const std::array<Part, Count>& parts, const std::array<Pack, Count>& packs) {
  for (std::size_t i = 0; i < Count; ++i) {
    if (parts[i].bytes == pack_bytes) {
      store_pack(parts[i].data, packs[i]);
    } else {
      const Pack copy = packs[i];  // Keeps the common case in registers.
      std::copy_n(reinterpret_cast<const std::byte*>(&copy), parts[i].bytes, parts[i].data);
    }
  }
}

inline bool is_global(const void* /*address*/) { return true; }

inline void sync_crew() {}

constexpr std::memory_order native(std::memory_order order) { return order; }

template <Scope Among, class T>
std::atomic_ref<T> atomic_at(const T* address) {
  return std::atomic_ref<T>(*const_cast<T*>(address));
}

template <Scope Among = Scope::system>
void fence(std::memory_order order) {
  std::atomic_thread_fence(order);
}

inline int lowest_bit(std::uint64_t bits) { return std::countr_zero(bits); }

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// Few, since each yield may cost a time slice on a busy core.
inline constexpr std::uint32_t spins_per_check = 48;

/// Yields almost at once, because the awaited rank may need this very core.
inline void relax(std::uint32_t spins) {
  if (spins > 4096) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  } else if (spins > 32) {
    std::this_thread::yield();
  } else {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

struct WholeTeam {
  static constexpr int lanes = 1;
  static constexpr int copy_batch = 1;
  static constexpr int reduce_batch = 1;
  static constexpr int reduce_group = 1;

  static int lane() { return 0; }
  static void sync() {}
  static bool any(bool vote) { return vote; }
  static std::uint32_t shuffle(std::uint32_t word, int /*lane*/) { return word; }
};

/// One thread does the work of a whole block, of a warp and of a lane.
template <int Lanes>
using BlockTeam = WholeTeam;
using WarpTeam = WholeTeam;
using LoneLane = WholeTeam;

}  // namespace weft::device::inline cpu

#include "weft/device/platform/builtin_atomics.hpp"
