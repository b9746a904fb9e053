#pragma once

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <thread>

#define WEFT_PLATFORM cpu
#define WEFT_DEVICE inline
#define WEFT_UNROLL
#define WEFT_NO_UNROLL

#include "weft/device/platform/builtin_atomics.hpp"
#include "weft/device/platform/software_floats.hpp"

namespace weft::device::inline cpu {

/// A CPU call has finished when it returns, so a failed one throws and has no stream to hold.
inline constexpr bool has_streams = false;

inline constexpr int crew_lanes = 32;  // Of the teams that tests emulate.
inline constexpr int sources_at_once = 1;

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

inline Pack load_part(const std::byte* address, int bytes) {
  if (bytes >= pack_bytes) return load_pack(address);
  Pack pack{};
  std::memcpy(&pack, address, bytes);
  return pack;
}

inline void store_part(std::byte* address, const Pack& pack, int bytes) {
  if (bytes >= pack_bytes) return store_pack(address, pack);
  const Pack copy = pack;  // Keeps the common case out of memory.
  std::memcpy(address, &copy, bytes);
}

inline void admit_next_kernel() {}

inline int lowest_bit(std::uint64_t bits) { return std::countr_zero(bits); }

inline constexpr std::uint64_t spins_per_check = 512;

/// Yields almost at once, because the awaited rank may need this very core.
inline void relax(std::uint64_t spins) {
  if (spins > 8 * spins_per_check) {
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
};

}  // namespace weft::device::inline cpu
