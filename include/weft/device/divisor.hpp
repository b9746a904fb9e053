#pragma once

#include <bit>
#include <cstdint>

namespace weft::device {

/// A positive number that the host prepares, so that a kernel divides by it in two instructions
/// instead of thirty.
class Divisor {
 public:
  constexpr Divisor() = default;
  constexpr explicit Divisor(int value)
      : value_(value),
        shift_(31 + static_cast<int>(std::bit_width(static_cast<unsigned>(value) - 1))),
        reciprocal_(static_cast<std::uint32_t>(((1ULL << shift_) + value - 1) / value)) {}

  [[nodiscard]] constexpr int value() const { return value_; }

  /// Of a number that is not negative.
  [[nodiscard]] constexpr int quotient(int number) const {
    return static_cast<int>(std::uint64_t{static_cast<unsigned>(number)} * reciprocal_ >> shift_);
  }
  [[nodiscard]] constexpr int remainder(int number) const {
    return number - quotient(number) * value_;
  }

 private:
  int value_ = 1;
  int shift_ = 31;
  std::uint32_t reciprocal_ = 1U << 31;
};

}  // namespace weft::device
