#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"
#include "weft/types.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The elements of a pack, in the type in which they are combined.
template <class T>
struct Values {
  std::array<T, pack_bytes / sizeof(T)> values;

  WEFT_DEVICE static Values unpack(const Pack& pack) {
    Values all;
    memcpy(&all, &pack, pack_bytes);
    return all;
  }

  [[nodiscard]] WEFT_DEVICE Pack pack() const {
    Pack packed;
    memcpy(&packed, this, pack_bytes);
    return packed;
  }
};

/// 16-bit floats are combined in fp32. Low halves come first, which spares the CPU any shuffle.
template <class T>
  requires(std::is_same_v<T, fp16> || std::is_same_v<T, bf16>)
struct Values<T> {
  static constexpr int pairs = pack_bytes / 4;

  std::array<float, 2UL * pairs> values;

  WEFT_DEVICE static Values unpack(const Pack& pack) {
    Values wide;
    WEFT_UNROLL
    for (int i = 0; i < pairs; ++i) {
      const std::array<float, 2> pair = widen_pair<T>(pack.words[i]);
      wide.values[i] = pair[0];
      wide.values[pairs + i] = pair[1];
    }
    return wide;
  }

  [[nodiscard]] WEFT_DEVICE Pack pack() const {
    Pack narrow;
    WEFT_UNROLL
    for (int i = 0; i < pairs; ++i) narrow.words[i] = narrow_pair<T>(values[i], values[pairs + i]);
    return narrow;
  }
};

/// Integers wrap around; a NaN wins a min or a max.
template <Op Operation, class T>
WEFT_DEVICE T combine(T a, T b) {
  if constexpr (Operation == Op::min) {
    return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
  } else if constexpr (Operation == Op::max) {
    return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return static_cast<T>(combine<Operation, std::make_unsigned_t<T>>(a, b));
  } else {
    return static_cast<T>(Operation == Op::sum ? a + b : a * b);
  }
}

template <Op Operation, class T>
WEFT_DEVICE Values<T> combine_all(Values<T> a, const Values<T>& b) {
  WEFT_UNROLL
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    a.values[i] = combine<Operation>(a.values[i], b.values[i]);
  }
  return a;
}

template <class T, Op Operation>
struct Reduction {};

/// Combines tiles in the order given, rounds once, and stores the result to several places, of
/// which one may be a source. All rows are aligned, and padded to whole packs.
template <class T, Op Operation, LaneTeam Team>
WEFT_DEVICE void reduce_rows(Team team, Reduction<T, Operation> /*reduction*/,
                             std::span<const Rows> from, Extent extent, std::span<const Rows> to) {
  constexpr int size = Team::reduce_batch;
  constexpr int group = Team::reduce_group;
  const int sources = static_cast<int>(from.size());
  for_each_batch<size>(team, extent, [&](const Batch& batch) {
    std::array<Values<T>, size> totals;
    const auto add_group = [&](int first, bool begins) {
      std::array<std::array<Pack, size>, group> packs{};
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (s == 0 || first + s < sources) packs[s] = load_batch<size>(batch, from[first + s]);
      }
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (s > 0 && first + s >= sources) break;
        WEFT_UNROLL
        for (int i = 0; i < size; ++i) {
          const auto next = Values<T>::unpack(packs[s][i]);
          totals[i] = begins && s == 0 ? next : combine_all<Operation>(totals[i], next);
        }
      }
    };
    add_group(0, true);
    WEFT_NO_UNROLL
    for (int first = group; first < sources; first += group) add_group(first, false);

    std::array<Pack, size> results;
    WEFT_UNROLL
    for (int i = 0; i < size; ++i) results[i] = totals[i].pack();
    store_batch(batch, results, to);
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
