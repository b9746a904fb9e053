#pragma once

#include <vector>

#include "tests/support/guarded.hpp"

namespace test {

/// All but `random` are what a protocol might take for a flag. They suit copies and integers.
enum class Payload { random, zeros, ones, counters, sign_bits };

/// An endless row of elements. It repeats, which makes megabytes quick to fill and to check.
class Pattern {
 public:
  /// A prime, so no misplaced chunk lines up with it.
  static constexpr Index period = 1021;

  /// Element i is `value(i)`; no more than `needed` will be asked for.
  template <class Values>
  Pattern(Index needed, const Values& value) : element_(sizeof(value(0))) {
    bytes_.resize(std::min(needed, period) * element_);
    for (Index i = 0; i * element_ < std::ssize(bytes_); ++i) {
      const auto element = value(i);
      std::memcpy(&bytes_[i * element_], &element, element_);
    }
  }

  /// Puts `elements` in the image of `memory`, from its `byte` on.
  void write(weft::Range elements, Guarded& memory, Index byte) const;

 private:
  Index element_;
  std::vector<std::byte> bytes_;
};

std::uint64_t bits_of(Payload payload, std::uint64_t seed, Index index);

/// Any bit pattern, for operations that only copy.
Pattern bit_pattern(weft::Type type, Index needed, std::uint64_t seed,
                    Payload payload = Payload::random);

}  // namespace test
