#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "weft/device/affine.hpp"
#include "weft/device/platform.hpp"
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
  using Wide = Widened<T>;

  Op op = Op::sum;
  const std::uint64_t* scales = nullptr;  ///< Of a premultiplied sum: a Wide for each source.
  int divisor = 0;                        ///< Of an average, unless it is the number of sources.

  /// What leaves the first term as it is, a negative zero too.
  [[nodiscard]] WEFT_DEVICE Wide neutral() const {
    using Limits = std::numeric_limits<Wide>;
    constexpr Wide most = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr Wide least = Limits::has_infinity ? static_cast<Wide>(0 - most) : Limits::lowest();
    const Wide plain = op == Op::product ? 1 : static_cast<Wide>(-0.0F);
    const Wide extreme = op == Op::min ? most : least;
    return op == Op::min || op == Op::max ? extreme : plain;
  }

  [[nodiscard]] WEFT_DEVICE Wide scale_of(int source) const {
    Wide scale{};
    if (op == Op::premultiplied_sum) {
      const std::uint64_t bits = scales[source];
      memcpy(&scale, &bits, sizeof(Wide));
    }
    return scale;
  }

  /// Calls `use(step)`, where `step(total, term, scale)` is the next total.
  template <class Use>
  WEFT_DEVICE void with_step(const Use& use) const {
    if (WEFT_USUALLY(op == Op::sum || op == Op::average)) return use(step<Op::sum>());
    if (op == Op::max) return use(step<Op::max>());
    if (op == Op::min) return use(step<Op::min>());
    if (op == Op::product) return use(step<Op::product>());
    use([](Wide total, Wide term, Wide scale) {
      return combine<Op::sum>(total, combine<Op::product>(term, scale));
    });
  }

  [[nodiscard]] WEFT_DEVICE int divisor_for(int sources) const {
    return divisor > 0 ? divisor : sources;
  }

  /// The count may be more than a byte holds.
  WEFT_OUT_OF_LINE static Wide mean(Wide sum, int count) {
    return static_cast<Wide>(sum / static_cast<decltype(+sum)>(count));
  }

 private:
  template <Op Operation>
  WEFT_DEVICE static auto step() {
    return [](Wide total, Wide term, Wide) { return combine<Operation>(total, term); };
  }
};

/// `Size` packs from each of `Group` sources.
template <int Size, int Group>
using Terms = std::array<std::array<Pack, Size>, Group>;

/// Combines the sources' packs in order, and rounds once. `load(first, terms)` fetches those of the
/// sources from `first` on, as far as there are any.
template <int Size, int Group, class T, class Load>
WEFT_DEVICE std::array<Pack, Size> fold(const Reducer<T>& reducer, int sources, const Load& load) {
  using Wide = typename Reducer<T>::Wide;
  std::array<Values<T>, Size> totals;
  const auto for_each_total = [&](const auto& visit) {
    WEFT_UNROLL
    for (int i = 0; i < Size; ++i) {
      WEFT_UNROLL
      for (std::size_t j = 0; j < totals[i].values.size(); ++j) visit(totals[i].values[j], i, j);
    }
  };
  for_each_total([neutral = reducer.neutral()](Wide& total, int, std::size_t) { total = neutral; });
  const auto take_in = [&](int first) WEFT_INLINED {
    Terms<Size, Group> terms{};
    load(first, terms);
    reducer.with_step([&](const auto& step) WEFT_INLINED {
      WEFT_UNROLL
      for (int s = 0; s < Group; ++s) {
        if (s > 0 && first + s >= sources) break;
        const Wide scale = reducer.scale_of(first + s);
        std::array<Values<T>, Size> next;
        WEFT_UNROLL
        for (int i = 0; i < Size; ++i) next[i] = Values<T>::unpack(terms[s][i]);
        for_each_total([&](Wide& total, int i, std::size_t j) {
          total = step(total, next[i].values[j], scale);
        });
      }
    });
  };
  // Where instructions count, a first turn of its own lets the compiler fold the neutral away.
  constexpr int peeled = Group == 1 && Size > 1 ? 1 : 0;
  if constexpr (peeled > 0) take_in(0);
  WEFT_NO_UNROLL
  for (int first = peeled; first < sources; first += Group) take_in(first);
  if (WEFT_RARELY(reducer.op == Op::average)) {
    const int divisor = reducer.divisor_for(sources);
    // The reciprocal of a power of two is exact, and spares the divisions.
    if (std::is_floating_point_v<Wide> && (divisor & (divisor - 1)) == 0) {
      for_each_total([part = reducer.mean(1, divisor)](Wide& total, int, std::size_t) {
        total = combine<Op::product>(total, part);
      });
    } else {
      for_each_total([&](Wide& total, int, std::size_t) { total = reducer.mean(total, divisor); });
    }
  }
  std::array<Pack, Size> results;
  WEFT_UNROLL
  for (int i = 0; i < Size; ++i) results[i] = totals[i].pack();
  return results;
}

}  // namespace weft::device::inline WEFT_PLATFORM
