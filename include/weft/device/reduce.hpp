#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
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

/// Narrow floats are combined in fp32. The first of each word come first, and so on, which spares
/// the CPU any shuffle.
template <class T>
  requires(std::is_class_v<T>)
struct Values<T> {
  static constexpr int words = pack_bytes / 4;
  static constexpr int per_word = 4 / sizeof(T);

  std::array<float, pack_bytes / sizeof(T)> values;

  WEFT_DEVICE static Values unpack(const Pack& pack) {
    Values wide;
    WEFT_UNROLL
    for (int i = 0; i < words; ++i) {
      const std::array<float, per_word> some = widen_word<T>(pack.words[i]);
      WEFT_UNROLL
      for (int j = 0; j < per_word; ++j) wide.values[j * words + i] = some[j];
    }
    return wide;
  }

  [[nodiscard]] WEFT_DEVICE Pack pack() const {
    Pack narrow;
    WEFT_UNROLL
    for (int i = 0; i < words; ++i) {
      std::array<float, per_word> some;
      WEFT_UNROLL
      for (int j = 0; j < per_word; ++j) some[j] = values[j * words + i];
      narrow.words[i] = narrow_word<T>(some);
    }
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

/// The arithmetic of a reduction. Only the type multiplies the code that loads and stores.
template <class T>
struct Reducer {
  using Totals = Values<T>;
  using Wide = typename decltype(Totals::values)::value_type;

  Op op = Op::sum;
  const std::uint64_t* scales = nullptr;  ///< Of a premultiplied sum: a Wide for each source.

  /// What leaves the first term as it is, a negative zero too.
  [[nodiscard]] WEFT_DEVICE Totals identity() const {
    using Limits = std::numeric_limits<Wide>;
    constexpr Wide most = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr Wide least = Limits::has_infinity ? static_cast<Wide>(0 - most) : Limits::lowest();
    Wide neutral = op == Op::product ? 1 : static_cast<Wide>(-0.0F);
    if (op == Op::min) neutral = most;
    if (op == Op::max) neutral = least;
    Totals totals;
    WEFT_UNROLL
    for (Wide& value : totals.values) value = neutral;
    return totals;
  }

  /// Calls `use(add)`, where `add(totals, pack, source)` takes in one term.
  template <class Use>
  WEFT_DEVICE void with_step(const Use& use) const {
    if (__builtin_expect(op == Op::sum || op == Op::average, 1)) return use(step<Op::sum>());
    if (op == Op::max) return use(step<Op::max>());
    if (op == Op::min) return use(step<Op::min>());
    if (op == Op::product) return use(step<Op::product>());
    use(step<Op::premultiplied_sum>());
  }

  [[nodiscard]] WEFT_DEVICE Pack finish(Totals totals, int sources) const {
    if (__builtin_expect(op == Op::average, 0)) {
      WEFT_UNROLL
      for (Wide& value : totals.values) value = divide(value, sources);
    }
    return totals.pack();
  }

 private:
  WEFT_OUT_OF_LINE static Wide divide(Wide sum, int count) {
    return static_cast<Wide>(sum / static_cast<Wide>(count));
  }

  template <Op Operation>
  [[nodiscard]] WEFT_DEVICE auto step() const {
    return [this](Totals& totals, const Pack& pack, int source) {
      constexpr bool scaled = Operation == Op::premultiplied_sum;
      const Totals next = Totals::unpack(pack);
      Wide scale{};
      if (scaled) memcpy(&scale, scales + source, sizeof(Wide));
      WEFT_UNROLL
      for (std::size_t i = 0; i < totals.values.size(); ++i) {
        const Wide term = scaled ? combine<Op::product>(next.values[i], scale) : next.values[i];
        totals.values[i] = combine<scaled ? Op::sum : Operation>(totals.values[i], term);
      }
    };
  }
};

/// `Size` packs from each of `Group` sources.
template <int Size, int Group>
using Terms = std::array<std::array<Pack, Size>, Group>;

/// Combines the sources' packs in order, and rounds once. `load(first, terms)` fetches those of the
/// sources from `first` on, as far as there are any.
template <int Size, int Group, class T, class Load>
WEFT_DEVICE std::array<Pack, Size> fold(const Reducer<T>& reducer, int sources, const Load& load) {
  std::array<Values<T>, Size> totals;
  WEFT_UNROLL
  for (Values<T>& total : totals) total = reducer.identity();
  int first = 0;
  WEFT_NO_UNROLL
  do {
    Terms<Size, Group> terms{};
    load(first, terms);
    reducer.with_step([&](const auto& add) {
      WEFT_UNROLL
      for (int s = 0; s < Group; ++s) {
        if (s > 0 && first + s >= sources) break;
        WEFT_UNROLL
        for (int i = 0; i < Size; ++i) add(totals[i], terms[s][i], first + s);
      }
    });
  } while ((first += Group) < sources);
  std::array<Pack, Size> results;
  WEFT_UNROLL
  for (int i = 0; i < Size; ++i) results[i] = reducer.finish(totals[i], sources);
  return results;
}

/// Reduces tiles, and stores the result to several places, of which one may be a source. All rows
/// are aligned, and padded to whole packs.
template <Lanes Team, class T, RowsList From, RowsList To>
WEFT_DEVICE void reduce_rows(Team team, const Reducer<T>& reducer, const From& from, Extent extent,
                             const To& to) {
  constexpr int size = Team::reduce_batch;
  constexpr int group = Team::reduce_group;
  const int sources = static_cast<int>(from.size());
  for_each_batch<size>(team, extent, [&](const Batch& batch) {
    const auto load = [&](int first, Terms<size, group>& terms) {
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (s == 0 || first + s < sources) terms[s] = load_batch<size>(batch, from[first + s]);
      }
    };
    store_batch(batch, fold<size, group>(reducer, sources, load), to);
  });
}

/// The same for rows of any alignment and length. `with_reducer(f)` returns `f(reducer)`.
template <Lanes Team, class WithReducer, RowsList From, RowsList To>
WEFT_DEVICE void reduce_ragged_rows(Team team, const WithReducer& with_reducer, const From& from,
                                    Extent extent, const To& to) {
  constexpr int group = Team::reduce_group;
  const int sources = static_cast<int>(from.size());
  for_each_batch<1>(team, extent, [&](const Batch& batch) {
    const int bytes = std::min(extent.bytes - static_cast<int>(batch.byte), int{pack_bytes});
    const auto load = [&](int first, Terms<1, group>& terms) {
      std::array<Part, group> parts{};
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (first + s < sources) parts[s] = {from[first + s].at(batch.row, batch.byte), bytes};
      }
      const std::array<Pack, group> packs = load_parts(parts);
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) terms[s][0] = packs[s];
    };
    const Pack result = with_reducer(
        [&](const auto& reducer) { return fold<1, group>(reducer, sources, load)[0]; });
    WEFT_NO_UNROLL
    for (std::size_t i = 0; i < to.size(); ++i) {
      store_part({to[i].at(batch.row, batch.byte), bytes}, result);
    }
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
