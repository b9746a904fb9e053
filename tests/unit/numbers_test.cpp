#include "weft/numbers.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace {

template <class Half, int MantissaBits>
struct Format {
  using Type = Half;
  static constexpr int infinity = 0x7fff >> MantissaBits << MantissaBits;

  /// From IEEE 754's definition; for `infinity`, the power of two that would have come next.
  static double value_of(int code) {
    const int bias = (1 << (14 - MantissaBits)) - 1;
    const int exponent = code >> MantissaBits;
    const int mantissa = code % (1 << MantissaBits) + (exponent > 0 ? 1 << MantissaBits : 0);
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - MantissaBits);
  }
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

}  // namespace
