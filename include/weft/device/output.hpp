#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "weft/device/exchange_job.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reduce.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A tile on its way: where its rows lie now, and where it belongs in an output.
struct Parcel {
  Rows rows;
  Rect where;

  /// The part that belongs inside `window`. Its elements lie `step` bytes apart.
  [[nodiscard]] WEFT_DEVICE Parcel within(const Rect& window, Index step) const {
    const Rect part = intersect(where, window);
    return {rows.from(part.row - where.row, (part.column - where.column) * step), part};
  }

  [[nodiscard]] WEFT_DEVICE Parcel moved(Index down, Index right) const {
    return {rows, where.moved(down, right)};
  }
};

WEFT_DEVICE void store_element(const std::byte* from, std::byte* to, const Output& out) {
  if (out.element_bytes == 2) {
    *reinterpret_cast<std::uint16_t*>(to) = *reinterpret_cast<const std::uint16_t*>(from);
  } else if (WEFT_RARELY(out.element_bytes != sizeof(float))) {
    WEFT_NO_UNROLL
    for (int i = 0; i < out.element_bytes; ++i) to[i] = from[i];
  } else {
    float& element = *reinterpret_cast<float*>(to);
    const float value = *reinterpret_cast<const float*>(from);
    element = out.accumulates ? element + value : value;
  }
}

/// Stores the first bytes of a pack that lies `byte` bytes into a tile's row, whose first element
/// belongs at `row`.
WEFT_OUT_OF_LINE void store_elements(std::byte* row, int byte, Pack pack, int bytes,
                                     const Output& out) {
  alignas(pack_alignment) std::array<std::byte, pack_bytes> elements;
  memcpy(elements.data(), &pack, pack_bytes);
  WEFT_NO_UNROLL
  for (int i = 0; i < bytes; i += out.element_bytes) {
    store_element(&elements[i], row + (byte + i) / out.element_bytes * out.column_pitch, out);
  }
}

WEFT_DEVICE void store_in_row(std::byte* row, int byte, const Pack& pack, int bytes,
                              const Output& out) {
  if (WEFT_USUALLY(out.takes_rows() && is_whole_pack(row + byte, bytes)))
    return store_pack(row + byte, pack);
  if (bytes > 0) store_elements(row, byte, pack, bytes, out);
}

WEFT_DEVICE Rows rows_at(const Output& out, const Rect& where) {
  return {out.at(where.row, where.column), out.row_pitch};
}

/// For an output that does not take rows as they are.
template <LaneTeam Team>
WEFT_OUT_OF_LINE void merge_output(Team team, Parcel parcel, const Output& out) {
  const Rows target = rows_at(out, parcel.where);
  const Extent extent = extent_of(parcel.where, out.element_bytes);
  const bool aligned = extent.whole_packs() && target.aligned() && parcel.rows.aligned();
  if (out.has_contiguous_rows() && (aligned || Team::lanes == 1)) {
    reduce_rows(team, Reducer<float>{}, std::array<Rows, 2>{target, parcel.rows}, extent,
                std::array<Rows, 1>{target});
    return;
  }
  // Neighbouring lanes take neighbours in the output.
  const bool down = !out.has_contiguous_rows();
  const int line = static_cast<int>(down ? parcel.where.rows : parcel.where.columns);
  share_out(team, static_cast<int>(parcel.where.shape().elements()), [&](int i) {
    const Index row = down ? i % line : i / line;
    const Index column = down ? i / line : i % line;
    store_element(parcel.rows.at(row, column * out.element_bytes),
                  target.at(row, column * out.column_pitch), out);
  });
}

/// Stores a tile to this rank's own output, whatever its strides.
template <LaneTeam Team>
WEFT_DEVICE void store_output(Team team, const Parcel& parcel, const Output& out) {
  const Rect& where = parcel.where;
  if (where.empty()) return;
  if (!out.takes_rows()) return merge_output(team, parcel, out);
  copy_rows(team, parcel.rows, extent_of(where, out.element_bytes), rows_at(out, where));
}

}  // namespace weft::device::inline WEFT_PLATFORM
