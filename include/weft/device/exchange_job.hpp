#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/shape.hpp"

namespace weft::device {

/// A rank's output matrix. Pitches count bytes.
struct Output {
  std::byte* data;
  Index row_pitch;
  Index column_pitch;
  int element_bytes;
  HeapAddress heap;  ///< Valid if peers may store straight into it.

  [[nodiscard]] constexpr bool has_contiguous_rows() const { return column_pitch == element_bytes; }
};

/// What a fused kernel is told about its call.
struct ExchangeJob {
  Peers peers;
  std::uint32_t signature;
  Output out;
  Shape parcel;  ///< The largest tile that any rank hands over at once; the same on all.
};

}  // namespace weft::device
