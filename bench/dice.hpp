#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "weft/shape.hpp"

namespace bench {

using weft::Index;

/// Mixes its arguments well, so that data differs by call, rank and position.
template <class... Numbers>
std::uint64_t hash(Numbers... numbers) {
  std::uint64_t mixed = 0x243f6a8885a308d3;
  for (const std::uint64_t number : {static_cast<std::uint64_t>(numbers)...}) {
    mixed = (mixed + number) * 0xd6e8feb86659fd93;
    mixed ^= mixed >> 32;
  }
  return mixed;
}

/// A seeded source of choices.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  Index between(Index low, Index high) {
    return low + static_cast<Index>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::uint64_t bits() { return random_(); }
  bool one_in(Index odds) { return between(1, odds) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace bench
