#include "weft/numbers.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace {

/// From IEEE 754's definition.
double value_of_code(int code, int bits, int mantissa_bits) {
  const int bias = (1 << (bits - 2 - mantissa_bits)) - 1;
  const int exponent = code >> mantissa_bits;
  const int mantissa = code % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
  return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
}

template <class Half, int MantissaBits>
struct Format {
  using Type = Half;
  static constexpr int infinity = 0x7fff >> MantissaBits << MantissaBits;

  /// For `infinity`, the power of two that would have come next.
  static double value_of(int code) { return value_of_code(code, 16, MantissaBits); }
};

template <class T>
class Numbers : public testing::Test {};
using Formats = testing::Types<Format<weft::fp16, 10>, Format<weft::bf16, 7>>;
TYPED_TEST_SUITE(Numbers, Formats, );

TYPED_TEST(Numbers, EveryCodeDecodesAndEveryMidpointRoundsToEven) {
  using Half = typename TypeParam::Type;
  for (int code = 0; code < TypeParam::infinity; ++code) {
    const auto value = static_cast<float>(TypeParam::value_of(code));
    ASSERT_EQ(Half::decode(code), value);
    ASSERT_EQ(Half::decode(code | 0x8000), -value);
    ASSERT_EQ(Half(-value).bits, code | 0x8000);
    const auto middle = static_cast<float>((value + TypeParam::value_of(code + 1)) / 2);
    ASSERT_EQ(Half(middle).bits, code + code % 2);
    ASSERT_EQ(Half(std::nextafter(middle, 0.0F)).bits, code);
    ASSERT_EQ(Half(std::nextafter(middle, INFINITY)).bits, code + 1);
  }
}

TYPED_TEST(Numbers, InfinityAndNanSurvive) {
  using Half = typename TypeParam::Type;
  EXPECT_EQ(Half(INFINITY).bits, TypeParam::infinity);
  EXPECT_EQ(Half(std::numeric_limits<float>::max()).bits, TypeParam::infinity);
  EXPECT_EQ(static_cast<float>(Half(-INFINITY)), -INFINITY);
  for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(Half(std::bit_cast<float>(nan)))));
  }
}

/// An 8-bit float of the OCP specification.
template <class Small, int MantissaBits, int LargestCode, int Largest>
struct SmallFormat {
  using Type = Small;
  static constexpr int largest_code = LargestCode;
  static constexpr float largest = Largest;

  static float value_of(int code) {
    return static_cast<float>(value_of_code(code, 8, MantissaBits));
  }

  /// By search: the nearest finite value's code, and of two the even one.
  static int nearest_to(float magnitude) {
    const auto distance = [&](int code) {
      return std::abs(double{std::min(magnitude, largest)} - value_of(code));
    };
    int best = 0;
    for (int code = 1; code <= largest_code; ++code) {
      if (distance(code) < distance(best) || (distance(code) == distance(best) && code % 2 == 0))
        best = code;
    }
    return best;
  }
};

template <class T>
class SmallNumbers : public testing::Test {};
using SmallFormats =
    testing::Types<SmallFormat<weft::e4m3, 3, 0x7e, 448>, SmallFormat<weft::e5m2, 2, 0x7b, 57344>>;
TYPED_TEST_SUITE(SmallNumbers, SmallFormats, );

TYPED_TEST(SmallNumbers, EveryCodeDecodes) {
  using Small = typename TypeParam::Type;
  ASSERT_EQ(TypeParam::value_of(TypeParam::largest_code), TypeParam::largest);
  for (int code = 0; code < 256; ++code) {
    const int magnitude = code % 128;
    const float value = Small::decode(code);
    ASSERT_EQ(std::signbit(value), code >= 128);
    if (magnitude <= TypeParam::largest_code) {
      ASSERT_EQ(std::abs(value), TypeParam::value_of(magnitude));
    } else {
      ASSERT_TRUE(magnitude == 0x7c ? std::isinf(value) : std::isnan(value)) << code;
    }
  }
}

TYPED_TEST(SmallNumbers, FloatsRoundToNearestEvenAndSaturate) {
  using Small = typename TypeParam::Type;
  // Every value and every midpoint is among these floats, with its neighbours on both sides.
  constexpr std::uint32_t step = 1 << 18;
  for (std::uint32_t word = 0; word <= 0x7f800000; word += step) {
    const auto centre = std::bit_cast<float>(word);
    for (const float value :
         {std::nextafter(centre, 0.0F), centre, std::nextafter(centre, INFINITY)}) {
      const int code = TypeParam::nearest_to(value);
      ASSERT_EQ(Small(value).bits, code) << value;
      ASSERT_EQ(Small(-value).bits, code | 0x80) << -value;
    }
  }
}

TYPED_TEST(SmallNumbers, NanSurvives) {
  using Small = typename TypeParam::Type;
  for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(Small(std::bit_cast<float>(nan)))));
  }
}

}  // namespace
