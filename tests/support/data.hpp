#pragma once

#include <cstdint>

#include "bench/dice.hpp"

namespace test {

using bench::Dice;
using bench::hash;
using weft::Index;

/// From -limit to limit.
inline int small_integer(std::uint64_t hashed, int limit) {
  return static_cast<int>((hashed >> 8) % (2 * limit + 1)) - limit;
}

}  // namespace test
