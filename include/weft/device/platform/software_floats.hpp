#pragma once

#include <array>
#include <cstdint>

namespace weft::device::inline WEFT_PLATFORM {

template <class Half>
WEFT_DEVICE std::array<float, 2> widen_pair(std::uint32_t word) {
  return {Half::decode(word & 0xffff), Half::decode(word >> 16)};
}

template <class Half>
WEFT_DEVICE std::uint32_t narrow_pair(float low, float high) {
  return Half::encode(low) | (Half::encode(high) << 16);
}

}  // namespace weft::device::inline WEFT_PLATFORM
