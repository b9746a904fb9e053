#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"
#include "weft/device/view.hpp"

// Copies between views, as row stores wherever the strides allow. They pass no barrier.

namespace weft::device::inline WEFT_PLATFORM {

template <class T>
WEFT_DEVICE Rows rows_of(const View<T>& view) {
  return {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(view.data)),
          view.row_stride * Index{sizeof(T)}};
}

/// So many elements as one row of bytes.
template <class T>
WEFT_DEVICE auto bytes_at(T* data, Index count, HeapAddress address = {}) {
  static_assert(std::is_trivially_copyable_v<T>);
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return View<Byte>{reinterpret_cast<Byte*>(data), 1, count * Index{sizeof(T)}, 0, 1, address};
}

/// What two views both have.
template <class From, class To>
WEFT_DEVICE Shape overlap_of(const View<From>& from, const View<To>& to) {
  return {std::min(from.rows, to.rows), std::min(from.columns, to.columns)};
}

/// Calls `visit(piece)` for the rectangles of at most `largest` that cover `whole`.
template <class Visit>
WEFT_DEVICE void for_each_piece(const Rect& whole, Shape largest, const Visit& visit) {
  if (whole.empty()) return;
  WEFT_NO_UNROLL
  for (Index row = 0; row < whole.rows; row += largest.rows) {
    WEFT_NO_UNROLL
    for (Index column = 0; column < whole.columns; column += largest.columns) {
      visit(Rect{whole.row + row, whole.column + column, std::min(largest.rows, whole.rows - row),
                 std::min(largest.columns, whole.columns - column)});
    }
  }
}

/// The most that row stores can count.
template <class T>
constexpr Shape largest_copy() {
  return {1 << 20, (1 << 30) / sizeof(T)};
}

template <class T>
WEFT_DEVICE bool can_copy_rows(const View<const T>& from, const View<T>& to) {
  return from.has_contiguous_rows() && to.has_contiguous_rows() && is_global(to.data);
}

template <Lanes Team, class T>
WEFT_OUT_OF_LINE void copy_any_view(Team team, View<const T> from, View<T> to) {
  if (to.row_stride == 1 && !to.has_contiguous_rows()) {
    from = from.transposed();
    to = to.transposed();
  }
  const Shape shape = overlap_of(from, to);
  if (can_copy_rows(from, to)) {
    return for_each_piece(all_of(shape), largest_copy<T>(), [&](const Rect& piece) WEFT_INLINED {
      copy_rows(team, rows_of(from.part(piece)), extent_of(piece, sizeof(T)),
                rows_of(to.part(piece)));
    });
  }
  WEFT_NO_UNROLL
  for (Index i = team.lane(); i < shape.elements(); i += Team::lanes) {
    to(i / shape.columns, i % shape.columns) = from(i / shape.columns, i % shape.columns);
  }
}

/// Copies what both views have, from their first elements on. Only the usual case is inlined, which
/// leaves a kernel of many lanes the registers for a whole batch.
template <Lanes Team, class T>
WEFT_DEVICE void copy_view(Team team, const View<const std::type_identity_t<T>>& from,
                           const View<T>& to) {
  const Shape shape = overlap_of(from, to);
  if (shape.empty()) return;
  if constexpr (Team::lanes > 1 || WholeTeam::lanes > 1) {
    const Extent extent = extent_of(all_of(shape), sizeof(T));
    if (WEFT_USUALLY(largest_copy<T>().contains(shape.rows, shape.columns) &&
                     can_copy_rows(from, to) && extent.whole_packs() && rows_of(from).aligned() &&
                     rows_of(to).aligned())) {
      // Lanes cover as much of a row at once as a warp can.
      int width = 0;
      WEFT_UNROLL
      for (int packs = 1; packs < std::min(+Team::lanes, +crew_lanes); packs *= 2) {
        width += packs * pack_bytes < extent.bytes ? 1 : 0;
      }
      return copy_aligned_rows(team, rows_of(from), extent, std::array<Rows, 1>{rows_of(to)},
                               1U << width);
    }
  }
  copy_any_view(team, from, to);
}

}  // namespace weft::device::inline WEFT_PLATFORM
