#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "weft/types.hpp"

// What a reduction must give, bit for bit, written apart from the library's own. The tests use it
// too. Compile with -ffp-contract=off.

namespace bench {

/// The type in which elements are combined.
template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

/// Any integer, or a float whose sums and products round, so that the order of the ranks shows.
/// No float is zero, as a minimum of zeros may have either sign.
template <class T>
T operand_from(std::uint64_t random_bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(random_bits);
  } else {
    const double magnitude = 0.25 + 0x3p-53 * static_cast<double>(random_bits >> 11);
    return T(static_cast<Wide<T>>(random_bits % 2 == 0 ? magnitude : -magnitude));
  }
}

template <class T>
T combine(weft::Op op, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (op) {
    case weft::Op::min: return std::min(a, b);
    case weft::Op::max: return std::max(a, b);
    case weft::Op::product:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    default: return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  }
}

/// The reduction of `value(rank)`; a premultiplied sum's factors are `scale(rank)`.
template <class T, class Values, class Scales>
T reduced(weft::Op op, int ranks, const Values& value, const Scales& scale) {
  const auto term = [&](int rank) {
    const auto wide = static_cast<Wide<T>>(value(rank));
    if (op != weft::Op::premultiplied_sum) return wide;
    return combine(weft::Op::product, static_cast<Wide<T>>(scale(rank)), wide);
  };
  Wide<T> total = term(0);
  for (int rank = 1; rank < ranks; ++rank) total = combine(op, total, term(rank));
  return T(op == weft::Op::average ? total / static_cast<Wide<T>>(ranks) : total);
}

}  // namespace bench
