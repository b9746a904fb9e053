#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "weft/device/platform.hpp"
#include "weft/device/reducer.hpp"

// A line is one aligned row of whole packs: the commonest tile, and the one that needs no index
// arithmetic.

namespace weft::device::inline WEFT_PLATFORM {

struct LineEnd {
  std::byte* data;
  bool streams;  ///< Whether it is stored past the cache.
};

/// A lane's next `Size` packs of a line.
template <int Size, Lanes Team>
struct LineBatch {
  static constexpr int stride = Team::lanes * pack_bytes;

  int byte;
  int bytes_left;

  [[nodiscard]] WEFT_DEVICE std::array<Pack, Size> load(const std::byte* line) const {
    std::array<Pack, Size> packs{};
    for_each([&](int i) { packs[i] = load_streaming(line + byte + Index{i} * stride); });
    return packs;
  }

  WEFT_DEVICE void store(const std::array<Pack, Size>& packs, const LineEnd& line) const {
    if (!line.streams) {
      for_each([&](int i) { store_pack(line.data + byte + Index{i} * stride, packs[i]); });
    } else {
      for_each([&](int i) { store_streaming(line.data + byte + Index{i} * stride, packs[i]); });
    }
  }

 private:
  template <class Visit>
  WEFT_DEVICE void for_each(const Visit& visit) const {
    WEFT_UNROLL
    for (int i = 0; i < Size; ++i) {
      if (i == 0 || i * stride < bytes_left) visit(i);
    }
  }
};

/// Stores `make(batch)` to `to(0)`, and so on to `to(destinations - 1)`, for each batch of a line.
template <int Size, Lanes Team, class Make, class To>
WEFT_DEVICE void fill_lines(Team team, int bytes, const Make& make, int destinations,
                            const To& to) {
  using Batch = LineBatch<Size, Team>;
  WEFT_NO_UNROLL
  for (int byte = team.lane() * pack_bytes; byte < bytes; byte += Size * Batch::stride) {
    const Batch batch{byte, bytes - byte};
    const std::array<Pack, Size> packs = make(batch);
    WEFT_NO_UNROLL
    for (int i = 0; i < destinations; ++i) batch.store(packs, to(i));
  }
}

template <Lanes Team, class To>
WEFT_DEVICE void copy_line(Team team, const std::byte* from, int bytes, int destinations,
                           const To& to) {
  fill_lines<Team::copy_batch>(
      team, bytes, [&](const auto& batch) { return batch.load(from); }, destinations, to);
}

/// A lane has loads from `Group` sources in flight. One destination may be a source.
template <int Group, Lanes Team, class T, class From, class To>
WEFT_DEVICE void reduce_line(Team team, const Reducer<T>& reducer, int sources, const From& from,
                             int bytes, int destinations, const To& to) {
  // Bytes take four times the room once they are widened.
  constexpr int size = std::clamp(Team::copy_batch / Group, 1, sizeof(T) == 1 ? 2 : 4);
  const auto make = [&](const auto& batch) WEFT_INLINED {
    return fold<size, Group>(reducer, sources, [&](int first, Terms<size, Group>& terms) {
      WEFT_UNROLL
      for (int s = 0; s < Group; ++s) {
        if (s == 0 || first + s < sources) terms[s] = batch.load(from(first + s));
      }
    });
  };
  fill_lines<size>(team, bytes, make, destinations, to);
}

}  // namespace weft::device::inline WEFT_PLATFORM
