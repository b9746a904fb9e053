#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "weft/device/platform.hpp"
#include "weft/device/reduce.hpp"

// The sum of the slices that ranks have sent. Few warps compute it while the next tile is being
// multiplied, so its loops are short: a GPU that runs out of instruction cache takes twice as long.

namespace weft::device::inline WEFT_PLATFORM {

/// Equal slices in evenly spaced slots.
struct Slots {
  std::byte* first;
  int step;
  int count;
  Extent extent;

  [[nodiscard]] WEFT_DEVICE std::size_t size() const { return count; }
  WEFT_DEVICE Rows operator[](std::size_t i) const {
    return {first + Index{static_cast<int>(i)} * step, extent.pitch()};
  }
};

/// A pack of sums, and its place in a slice.
struct Sum {
  Pack pack;
  unsigned row;
  unsigned byte;
};

/// Leaves out those that lie beyond a row's end.
template <std::size_t Size>
WEFT_DEVICE void store_sums(const std::array<Sum, Size>& sums, unsigned row_bytes,
                            std::span<const Rows> to) {
  const auto places = static_cast<int>(to.size());
  WEFT_NO_UNROLL
  for (int place = 0; place < places; ++place) {
    const Rows target = to[place];
    WEFT_UNROLL
    for (const Sum& sum : sums) {
      std::byte* const address = target.at(sum.row, sum.byte);
      if (sum.byte < row_bytes) store_streaming(address, sum.pack);
    }
  }
}

/// A slice is read as one line, padding included, so that a lane's packs lie at constant offsets.
template <Lanes Team, class T>
WEFT_DEVICE void sum_as_lines(Team team, const Reducer<T>& reducer, const Slots& slots,
                              std::span<const Rows> to) {
  constexpr int size = 3;
  constexpr int group = 2;
  constexpr unsigned stride = Team::lanes * pack_bytes;
  const unsigned pitch = slots.extent.pitch();
  const unsigned end = slots.extent.rows * pitch;
  const unsigned rows_on = stride / pitch;
  const unsigned start = team.lane() * pack_bytes;
  unsigned row = start / pitch;
  WEFT_NO_UNROLL
  for (unsigned at = start; at < end; at += size * stride) {
    const auto load = [&](int first, Terms<size, group>& terms) WEFT_INLINED {
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        const std::byte* line = slots[std::min(first + s, slots.count - 1)].data + at;
        WEFT_UNROLL
        for (unsigned i = 0; i < size; ++i) {
          if (i == 0 || i * stride < end - at) terms[s][i] = load_pack(line + Index{i} * stride);
        }
      }
    };
    const std::array<Pack, size> sums = fold<size, group>(reducer, slots.count, load);

    std::array<Sum, size> placed{};
    WEFT_UNROLL
    for (unsigned i = 0; i < size; ++i, row += rows_on) {
      const unsigned byte = at + i * stride;
      row += byte - row * pitch >= pitch ? 1 : 0;
      placed[i] = {sums[i], row, byte < end ? byte - row * pitch : pitch};
    }
    store_sums(placed, pitch - pack_bytes, to);
  }
}

/// All rows are aligned, and padded to whole packs. A place may be one of the slots. On a GPU the
/// sums are the first to leave the cache, which keeps the slots in it.
template <Lanes Team, class T>
WEFT_DEVICE void sum_slots(Team team, const Reducer<T>& reducer, const Slots& slots,
                           std::span<const Rows> to) {
  if (slots.extent.empty()) return;
  if constexpr (Team::lanes == 1) {
    reduce_rows(team, reducer, slots, slots.extent, to);
  } else {
    sum_as_lines(team, reducer, slots, to);
  }
}

}  // namespace weft::device::inline WEFT_PLATFORM
