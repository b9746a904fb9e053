#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/device/exchange_job.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A tile on its way: where its rows lie now, and where it belongs in an output.
struct Parcel {
  Rows rows;
  Rect where;

  /// The part that belongs inside `window`.
  [[nodiscard]] WEFT_DEVICE Parcel within(const Rect& window, int element_bytes) const {
    const Rect part = intersect(where, window);
    return {rows.from(part.row - where.row, (part.column - where.column) * element_bytes), part};
  }

  [[nodiscard]] WEFT_DEVICE Parcel moved(Index down, Index right) const {
    return {rows, where.moved(down, right)};
  }
};

/// Stores a tile to this rank's own output, whatever its strides.
template <LaneTeam Team>
WEFT_DEVICE void store_output(Team team, const Parcel& parcel, const Output& out) {
  const Rect& where = parcel.where;
  if (where.empty()) return;
  const Rows target =
      Rows{out.data, out.row_pitch}.from(where.row, where.column * out.column_pitch);
  if (out.has_contiguous_rows()) {
    copy_rows(team, parcel.rows, extent_of(where, out.element_bytes), target);
    return;
  }
  // Neighbouring lanes go down a column, which is contiguous if the output is column-major.
  const int rows = static_cast<int>(where.rows);
  const int elements = rows * static_cast<int>(where.columns);
  share_out(team, elements, [&](int i) {
    const Index row = i % rows;
    const Index column = i / rows;
    const std::byte* from = parcel.rows.at(row, column * out.element_bytes);
    std::byte* to = target.at(row, column * out.column_pitch);
    WEFT_NO_UNROLL
    for (int byte = 0; byte < out.element_bytes; ++byte) to[byte] = from[byte];
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
