#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "collectives/reducers.hpp"
#include "weft/device/lines.hpp"
#include "weft/device/reduce.hpp"

// What a crew does with one piece of a tile. Lines are done in place; other pieces are rare, and
// their code is kept out of the way.

namespace weft::device::inline WEFT_PLATFORM {

/// The start of a block in a buffer, or the slot of an even round.
struct alignas(16) Place {
  std::byte* data;
  Index pitch;
  int is_slot;  ///< These two are words, which a GPU tests with no unpacking.
  int streams;
};

/// The same piece of any block, or of any slot.
struct Piece {
  Index byte;
  std::uint32_t row;
  std::uint32_t in_slot;  ///< From the start of an even round's slot.

  [[nodiscard]] WEFT_DEVICE Rows at(const Place& place) const {
    const bool is_slot = place.is_slot != 0;
    const Index down = is_slot ? 0U : row;
    return {place.data + down * place.pitch + (is_slot ? in_slot : byte), place.pitch};
  }
};

struct PieceList {
  const Place* places;
  int count;
  Piece piece;

  [[nodiscard]] WEFT_DEVICE std::size_t size() const { return count; }
  WEFT_DEVICE Rows operator[](std::size_t i) const { return piece.at(places[i]); }
  [[nodiscard]] WEFT_DEVICE LineEnd line(int i) const {
    return {piece.at(places[i]).data, places[i].streams != 0};
  }
};

template <Lanes Team>
WEFT_OUT_OF_LINE void copy_any_piece(Team crew, Rows from, Extent extent, PieceList to) {
  WEFT_NO_UNROLL
  for (int i = 0; i < to.count; ++i) copy_rows(crew, from, extent, to[i]);
}

template <Lanes Team>
WEFT_OUT_OF_LINE void reduce_any_piece(Team crew, const PlainCall& call,
                                       const std::uint64_t* scales, PieceList from, Extent extent,
                                       PieceList to) {
  reduce_ragged_rows(
      crew, [&](const auto& action) WEFT_INLINED { return with_reducer(call, scales, action); },
      from, extent, to);
}

WEFT_DEVICE bool is_line(Extent extent) { return extent.rows == 1 && extent.whole_packs(); }

/// A lone lane copies a run of a row to each place in turn.
template <Lanes Team>
WEFT_DEVICE void copy_run(Team /*lane*/, const std::byte* from, int bytes, const PieceList& to,
                          Spot at) {
  for (int i = 0; i < to.count; ++i) {
    std::byte* const target = to[i].at(at.row, at.byte);
    if (to.places[i].streams != 0) {
      stream_bytes(target, from, bytes);
    } else {
      memcpy(target, from, bytes);
    }
  }
}

/// `aligned` says whether all the places are.
template <Lanes Team>
WEFT_DEVICE void copy_piece(Team crew, Rows from, Extent extent, const PieceList& to,
                            bool aligned) {
  if constexpr (Team::lanes == 1) {
    for (int row = 0; row < extent.rows; ++row)
      copy_run(crew, from.at(row, 0), extent.bytes, to, {row, 0});
  } else if (aligned && is_line(extent)) {
    copy_line(crew, from.data, extent.bytes, to.count, [&](int i) { return to.line(i); });
  } else {
    copy_any_piece(crew, from, extent, to);
  }
}

template <Lanes Team>
WEFT_DEVICE void reduce_piece(Team crew, const PlainCall& call, const std::uint64_t* scales,
                              const PieceList& from, Extent extent, const PieceList& to,
                              bool aligned) {
  if constexpr (Team::lanes == 1) {
    for (int row = 0; row < extent.rows; ++row) {
      const auto source = [&](int i) { return from[i].at(row, 0); };
      const auto store = [&](int byte, const std::byte* results, int bytes) {
        copy_run(crew, results, bytes, to, {row, byte});
      };
      with_reducer(call, scales, [&](const auto& reducer) {
        fold_elements(reducer, from.count, source, extent.bytes, store);
      });
    }
  } else if (aligned && is_line(extent)) {
    const auto source = [&](int i) { return from[i].data; };
    const auto destination = [&](int i) { return to.line(i); };
    with_reducer(call, scales, [&](const auto& reducer) WEFT_INLINED {
      if (from.count <= 2)
        return reduce_line<2>(crew, reducer, from.count, source, extent.bytes, to.count,
                              destination);
      reduce_line<4>(crew, reducer, from.count, source, extent.bytes, to.count, destination);
    });
  } else {
    reduce_any_piece(crew, call, scales, from, extent, to);
  }
}

}  // namespace weft::device::inline WEFT_PLATFORM
