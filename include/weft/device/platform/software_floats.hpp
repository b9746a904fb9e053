#pragma once

#include <array>
#include <cstdint>

namespace weft::device::inline WEFT_PLATFORM {

template <class Narrow>
WEFT_DEVICE std::array<float, 4 / sizeof(Narrow)> widen_word(std::uint32_t word) {
  if constexpr (sizeof(Narrow) == 2) {
    return {Narrow::decode(word & 0xffff), Narrow::decode(word >> 16)};
  } else {
    return {Narrow::decode(word & 0xff), Narrow::decode((word >> 8) & 0xff),
            Narrow::decode((word >> 16) & 0xff), Narrow::decode(word >> 24)};
  }
}

template <class Narrow>
WEFT_DEVICE std::uint32_t narrow_word(const std::array<float, 4 / sizeof(Narrow)>& values) {
  if constexpr (sizeof(Narrow) == 2) {
    return Narrow::encode(values[0]) | (Narrow::encode(values[1]) << 16);
  } else {
    return Narrow::encode(values[0]) | (Narrow::encode(values[1]) << 8) |
           (Narrow::encode(values[2]) << 16) | (Narrow::encode(values[3]) << 24);
  }
}

}  // namespace weft::device::inline WEFT_PLATFORM
