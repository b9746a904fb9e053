#pragma once

#include <array>
#include <cstdint>
#include <cstring>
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

template <class T, Op Operation>
struct Reduction {};

/// Combines the tiles `from(0)` up to `from(sources - 1)` in that order, rounds once, and stores
/// the result to `to(0)` up to `to(destinations - 1)`. All rows are aligned, and padded to whole
/// packs. A destination may be one of the sources.
template <class T, Op Operation, LaneTeam Team, class Sources, class Destinations>
WEFT_DEVICE void reduce_rows(Team team, Reduction<T, Operation> /*reduction*/, Extent extent,
                             int sources, const Sources& from, int destinations,
                             const Destinations& to) {
  constexpr int batch = Team::unroll;
  // A GPU lane hides latency by loading from several sources before it uses any.
  constexpr int group = Team::lanes == 1 ? 1 : 4;
  for_each_batch<batch>(team, extent, [&](const auto& spots) {
    std::array<Values<T>, batch> totals{};
    WEFT_NO_UNROLL
    for (int first = 0; first < sources; first += group) {
      std::array<std::array<Pack, batch>, group> packs{};
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (first + s < sources) packs[s] = load_batch(from(first + s), spots, extent.rows);
      }
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (first + s >= sources) break;
        WEFT_UNROLL
        for (int i = 0; i < batch; ++i) {
          auto next = Values<T>::unpack(packs[s][i]);
          if (s > 0 || first > 0) {
            WEFT_UNROLL
            for (std::size_t v = 0; v < next.values.size(); ++v) {
              next.values[v] = combine<Operation>(totals[i].values[v], next.values[v]);
            }
          }
          totals[i] = next;
        }
      }
    }
    std::array<Pack, batch> results;
    WEFT_UNROLL
    for (int i = 0; i < batch; ++i) results[i] = totals[i].pack();
    store_batch(results, spots, extent.rows, destinations, to);
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
