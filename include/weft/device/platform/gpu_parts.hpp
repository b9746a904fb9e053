#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// Packs that are not aligned, or not whole. A GPU accesses only aligned pieces.

namespace weft::device::inline WEFT_PLATFORM {

/// Loads the aligned words that a pack begins in, and then the bytes that are left.
WEFT_DEVICE Pack load_unaligned(const std::byte* address) {
  const unsigned past = reinterpret_cast<std::uintptr_t>(address) % 4;
  const auto* words = reinterpret_cast<const std::uint32_t*>(address - past);
  std::array<std::uint64_t, 5> all{words[0], words[1], words[2], words[3], 0};
  WEFT_UNROLL
  for (unsigned i = 0; i < 3; ++i) {
    if (i < past)
      all[4] |= std::uint32_t{reinterpret_cast<const std::uint8_t*>(words + 4)[i]} << (8 * i);
  }
  Pack pack;
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    pack.words[i] = static_cast<std::uint32_t>((all[i] | all[i + 1] << 32) >> (8 * past));
  }
  return pack;
}

template <class Piece>
WEFT_DEVICE Pack load_pieces(Part part) {
  constexpr int size = sizeof(Piece);
  Pack pack{};
  WEFT_UNROLL
  for (int at = 0; at < pack_bytes; at += size) {
    const std::uint32_t piece =
        at < part.bytes ? *reinterpret_cast<const Piece*>(part.data + at) : 0;
    pack.words[at / 4] |= piece << (at % 4 * 8);
  }
  return pack;
}

template <class Piece>
WEFT_DEVICE void store_pieces(Part part, const Pack& pack) {
  constexpr int size = sizeof(Piece);
  WEFT_UNROLL
  for (int at = 0; at < pack_bytes; at += size) {
    const auto piece = static_cast<Piece>(pack.words[at / 4] >> (at % 4 * 8));
    if (at < part.bytes) *reinterpret_cast<Piece*>(part.data + at) = piece;
  }
}

/// The low bits of this say which pieces fit all the addresses and lengths.
template <std::size_t Count>
WEFT_DEVICE unsigned grain_of(const std::array<Part, Count>& parts) {
  unsigned grain = 0;
  WEFT_UNROLL
  for (const Part& part : parts) {
    grain |= static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(part.data)) | part.bytes;
  }
  return grain;
}

WEFT_OUT_OF_LINE Pack load_odd_part(Part part) {
  return grain_of<1>({part}) % 2 == 0 ? load_pieces<std::uint16_t>(part)
                                      : load_pieces<std::uint8_t>(part);
}

WEFT_OUT_OF_LINE void store_odd_part(Part part, Pack pack) {
  if (grain_of<1>({part}) % 2 == 0) return store_pieces<std::uint16_t>(part, pack);
  store_pieces<std::uint8_t>(part, pack);
}

/// Calls `wide`, `words` or `odd` with the number of each part: the first that suits all of them.
template <std::size_t Count, class Wide, class Words, class Odd>
WEFT_DEVICE void by_grain(const std::array<Part, Count>& parts, const Wide& wide,
                          const Words& words, const Odd& odd) {
  const auto for_each = [&](const auto& visit) {
    WEFT_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      if (parts[i].bytes > 0) visit(i);
    }
  };
  const unsigned grain = grain_of(parts);
  if (WEFT_USUALLY(grain % pack_bytes == 0)) return for_each(wide);
  grain % 4 == 0 ? for_each(words) : for_each(odd);
}

/// The loads are in flight together.
template <std::size_t Count>
WEFT_DEVICE std::array<Pack, Count> load_parts(const std::array<Part, Count>& parts) {
  std::array<Pack, Count> packs{};
  by_grain(
      parts, [&](std::size_t i) { packs[i] = load_pack(parts[i].data); },
      [&](std::size_t i) { packs[i] = load_pieces<std::uint32_t>(parts[i]); },
      [&](std::size_t i) { packs[i] = load_odd_part(parts[i]); });
  return packs;
}

template <std::size_t Count>
WEFT_DEVICE void store_parts(const std::array<Part, Count>& parts,
                             const std::array<Pack, Count>& packs) {
  by_grain(
      parts, [&](std::size_t i) { store_pack(parts[i].data, packs[i]); },
      [&](std::size_t i) { store_pieces<std::uint32_t>(parts[i], packs[i]); },
      [&](std::size_t i) { store_odd_part(parts[i], packs[i]); });
}

}  // namespace weft::device::inline WEFT_PLATFORM
