#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// Packs that are not aligned, or not whole. A GPU accesses only aligned pieces.

namespace weft::device::inline WEFT_PLATFORM {

/// Loads the aligned words around a pack, and so up to three bytes beyond it.
WEFT_DEVICE Pack load_unaligned(const std::byte* address) {
  const unsigned past = reinterpret_cast<std::uintptr_t>(address) % 4;
  const auto* words = reinterpret_cast<const std::uint32_t*>(address - past);
  const std::array<std::uint64_t, 5> all{words[0], words[1], words[2], words[3],
                                         past == 0 ? 0 : words[4]};
  Pack pack;
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    pack.words[i] = static_cast<std::uint32_t>((all[i] | all[i + 1] << 32) >> (8 * past));
  }
  return pack;
}

template <class Piece>
WEFT_DEVICE Pack load_pieces(const std::byte* address, int bytes) {
  constexpr int size = sizeof(Piece);
  Pack pack{};
  WEFT_UNROLL
  for (int at = 0; at < pack_bytes; at += size) {
    const std::uint32_t piece = at < bytes ? *reinterpret_cast<const Piece*>(address + at) : 0;
    pack.words[at / 4] |= piece << (at % 4 * 8);
  }
  return pack;
}

template <class Piece>
WEFT_DEVICE void store_pieces(std::byte* address, const Pack& pack, int bytes) {
  constexpr int size = sizeof(Piece);
  WEFT_UNROLL
  for (int at = 0; at < pack_bytes; at += size) {
    const auto piece = static_cast<Piece>(pack.words[at / 4] >> (at % 4 * 8));
    if (at < bytes) *reinterpret_cast<Piece*>(address + at) = piece;
  }
}

/// The low bits of this say which pieces fit both the address and the length.
WEFT_DEVICE unsigned grain_of(const std::byte* address, int bytes) {
  return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address)) |
         std::min(bytes, int{pack_bytes});
}

// Out of line, because they are long and seldom needed.
__device__ __attribute__((noinline)) inline Pack load_odd_part(const std::byte* address,
                                                               int bytes) {
  return grain_of(address, bytes) % 2 == 0 ? load_pieces<std::uint16_t>(address, bytes)
                                           : load_pieces<std::uint8_t>(address, bytes);
}

__device__ __attribute__((noinline)) inline void store_odd_part(std::byte* address, Pack pack,
                                                                int bytes) {
  if (grain_of(address, bytes) % 2 == 0) return store_pieces<std::uint16_t>(address, pack, bytes);
  store_pieces<std::uint8_t>(address, pack, bytes);
}

/// The first `bytes` of a pack, or all of it, from any address.
WEFT_DEVICE Pack load_part(const std::byte* address, int bytes) {
  const unsigned grain = grain_of(address, bytes);
  if (grain % pack_bytes == 0) return load_pack(address);
  return grain % 4 == 0 ? load_pieces<std::uint32_t>(address, bytes)
                        : load_odd_part(address, bytes);
}

WEFT_DEVICE void store_part(std::byte* address, const Pack& pack, int bytes) {
  const unsigned grain = grain_of(address, bytes);
  if (grain % pack_bytes == 0) return store_pack(address, pack);
  if (grain % 4 == 0) return store_pieces<std::uint32_t>(address, pack, bytes);
  store_odd_part(address, pack, bytes);
}

}  // namespace weft::device::inline WEFT_PLATFORM
