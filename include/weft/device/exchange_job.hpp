#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/device/divisor.hpp"
#include "weft/device/peers.hpp"
#include "weft/shape.hpp"

namespace weft::device {

/// A rank's output matrix. Pitches count bytes.
struct Output {
  std::byte* data;
  Index row_pitch;
  Index column_pitch;
  int element_bytes;
  bool accumulates;  ///< It is fp32, and results are added to it.
  HeapAddress heap;  ///< Valid if peers may store straight into it.

  [[nodiscard]] constexpr bool has_contiguous_rows() const { return column_pitch == element_bytes; }
  /// Whether a tile's rows can be copied into it.
  [[nodiscard]] constexpr bool takes_rows() const { return has_contiguous_rows() && !accumulates; }
  [[nodiscard]] constexpr std::byte* at(Index row, Index column) const {
    return data + row * row_pitch + column * column_pitch;
  }
};

/// How a store tile is shared out when it is reduced in packets. Its packs are numbered along rows
/// of the full width.
struct PacketShares {
  enum Kind {
    none,     ///< It goes through the slots instead.
    whole,    ///< Every rank sums all of it.
    kept,     ///< Each sums a share, and keeps that.
    relayed,  ///< Each sums a share, and sends that to all.
  };

  Kind kind;
  Divisor row;   ///< The packs of a row.
  Divisor each;  ///< Those of a share.
};

/// What a fused kernel is told about its call.
struct ExchangeJob {
  Peers peers;
  std::uint32_t signature;
};

}  // namespace weft::device
