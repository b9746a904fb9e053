#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "weft/device/platform.hpp"
#include "weft/device/reduce.hpp"

// The sum of the slices that ranks have sent. Few warps compute it while the next tile is being
// multiplied, so both instructions and trips to memory count.

namespace weft::device::inline WEFT_PLATFORM {

/// Equal slices in evenly spaced slots.
struct Slots {
  std::byte* first;
  int step;
  int count;
  Extent extent;

  [[nodiscard]] WEFT_DEVICE std::size_t size() const { return count; }
  WEFT_DEVICE Rows operator[](std::size_t i) const {
    return {first + static_cast<Index>(i) * step, extent.pitch()};
  }
};

/// For at most `Group` slots. A slice is read as one line, padding included, so that a lane's
/// `Size` packs lie at constant offsets. Slots that are not there count as zeros.
template <int Size, int Group, Lanes Team, class T>
WEFT_DEVICE void sum_few_slots(Team team, const Reducer<T>& reducer, const Slots& slots,
                               std::span<const Rows> to) {
  constexpr unsigned stride = Team::lanes * pack_bytes;
  if (slots.extent.empty()) return;
  const unsigned pitch = slots.extent.pitch();
  const unsigned end = slots.extent.rows * pitch;
  const unsigned rows_on = stride / pitch;
  const unsigned start = team.lane() * pack_bytes;
  unsigned row = start / pitch;
  WEFT_NO_UNROLL
  for (unsigned at = start; at < end; at += Size * stride) {
    const auto load = [&](int /*first*/, Terms<Size, Group>& terms) WEFT_INLINED {
      const std::byte* line = slots.first + at;
      WEFT_UNROLL
      for (int s = 0; s < Group; ++s, line += slots.step) {
        const unsigned left = s <= Group / 2 - 1 || s < slots.count ? end - at : 0;
        WEFT_UNROLL
        for (unsigned i = 0; i < Size; ++i) {
          if (i * stride < left) terms[s][i] = load_pack(line + i * stride);
        }
      }
    };
    const std::array<Pack, Size> sums = fold<Size, Group>(reducer, Group, load);

    std::array<unsigned, Size> rows{};
    std::array<unsigned, Size> bytes{};
    WEFT_UNROLL
    for (unsigned i = 0; i < Size; ++i, row += rows_on) {
      row += at + i * stride - row * pitch >= pitch ? 1 : 0;
      rows[i] = row;
      bytes[i] = at + i * stride < end ? at + i * stride - row * pitch : pitch;
    }
    WEFT_NO_UNROLL
    for (int place = 0; place < static_cast<int>(to.size()); ++place) {
      const Rows target = to[place];
      WEFT_UNROLL
      for (int i = 0; i < Size; ++i) {
        std::byte* const address = target.at(rows[i], bytes[i]);
        if (bytes[i] < pitch - pack_bytes) store_pack(address, sums[i]);
      }
    }
  }
}

/// All rows are aligned, and padded to whole packs.
template <Lanes Team, class T>
WEFT_DEVICE void sum_slots(Team team, const Reducer<T>& reducer, const Slots& slots,
                           std::span<const Rows> to) {
  if constexpr (Team::lanes > 1 && sizeof(T) == 2) {
    if (slots.count <= 2) return sum_few_slots<8, 2>(team, reducer, slots, to);
    if (slots.count <= 4) return sum_few_slots<6, 4>(team, reducer, slots, to);
    if (slots.count <= 8) return sum_few_slots<3, 8>(team, reducer, slots, to);
  }
  reduce_rows(team, reducer, slots, slots.extent, to);
}

}  // namespace weft::device::inline WEFT_PLATFORM
