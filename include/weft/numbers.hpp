#pragma once

#include <bit>
#include <cstdint>

// The narrow floats as storage types, bit-compatible with the vendors' own. Conversions round to
// nearest even, and select instead of branching so that loops over them vectorise.

namespace weft {

struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  constexpr explicit bf16(float value) : bits(static_cast<std::uint16_t>(encode(value))) {}
  constexpr explicit operator float() const { return decode(bits); }

  static constexpr float decode(std::uint32_t code) { return std::bit_cast<float>(code << 16); }

  static constexpr std::uint32_t encode(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = word + 0x7fff + ((word >> 16) & 1);
    const std::uint32_t quiet_nan = word | 0x400000;
    return ((word & 0x7fffffff) > 0x7f800000 ? quiet_nan : rounded) >> 16;
  }
};

struct fp16 {
  std::uint16_t bits;

  fp16() = default;
  constexpr explicit fp16(float value) : bits(static_cast<std::uint16_t>(encode(value))) {}
  constexpr explicit operator float() const { return decode(bits); }

  static constexpr float decode(std::uint32_t code) {
    const std::uint32_t magnitude = code & 0x7fff;
    const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
    const std::uint32_t normal = (magnitude << 13) + (magnitude < infinity ? rebias : 2 * rebias);
    const std::uint32_t word = magnitude < 0x400 ? std::bit_cast<std::uint32_t>(subnormal) : normal;
    return std::bit_cast<float>(word | ((code & 0x8000) << 16));
  }

  static constexpr std::uint32_t encode(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffff;
    // Floats near 0.5 are as far apart as fp16's subnormals, so the addition does the rounding.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
    const std::uint32_t normal = (magnitude - rebias + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    const std::uint32_t finite = magnitude < rebias + (1U << 23) ? subnormal : normal;
    const std::uint32_t beyond = magnitude > 0x7f800000 ? infinity | 0x200 : infinity;
    return (finite < infinity ? finite : beyond) | ((word >> 16) & 0x8000);
  }

 private:
  static constexpr std::uint32_t infinity = 0x7c00;
  static constexpr std::uint32_t rebias = (127 - 15) << 23;
};

/// The 8-bit floats of the OCP specification. As in NCCL, what is too large for one, infinity
/// included, becomes the largest finite value.
template <int FractionBits>
struct Float8 {
  std::uint8_t bits;

  Float8() = default;
  constexpr explicit Float8(float value) : bits(static_cast<std::uint8_t>(encode(value))) {}
  constexpr explicit operator float() const { return decode(bits); }

  static constexpr float decode(std::uint32_t code) {
    const std::uint32_t magnitude = code & 0x7f;
    const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * smallest;
    const std::uint32_t normal = (magnitude << dropped) + rebias;
    const std::uint32_t finite =
        magnitude < (1U << FractionBits) ? std::bit_cast<std::uint32_t>(subnormal) : normal;
    const std::uint32_t word = magnitude > largest ? (magnitude << dropped) | 0x7f800000 : finite;
    return std::bit_cast<float>(word | ((code & 0x80) << 24));
  }

  static constexpr std::uint32_t encode(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffff;
    // Floats from 2^23 times the smallest value on are that far apart, so the addition rounds.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0x1p23F * smallest) & 0xff;
    const std::uint32_t half = (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1);
    const std::uint32_t normal = (magnitude - rebias + half) >> dropped;
    const std::uint32_t rounded = magnitude < rebias + (1U << 23) ? subnormal : normal;
    const std::uint32_t finite = rounded < largest ? rounded : largest;
    return magnitude > 0x7f800000 ? 0x7f : finite | ((word >> 24) & 0x80);
  }

 private:
  static constexpr int bias = (1 << (6 - FractionBits)) - 1;
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t rebias = (127 - bias) << 23;
  static constexpr std::uint32_t largest = FractionBits == 3 ? 0x7e : 0x7b;
  static constexpr float smallest = 1.0F / (1 << (bias - 1 + FractionBits));
};

using e4m3 = Float8<3>;
using e5m2 = Float8<2>;

}  // namespace weft
