#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "weft/device/platform.hpp"
#include "weft/matrix.hpp"
#include "weft/shape.hpp"

// Row stores. A tile is contiguous only within a row, so all data moves as rows of packs.

namespace weft::device::inline WEFT_PLATFORM {

/// What "aligned" means on every back end, so that the host can tell.
inline constexpr int pack_alignment = 16;

/// Where the rows of a tile lie: its first byte, and the bytes from one row to the next.
struct alignas(16) Rows {
  std::byte* data;
  Index pitch;

  [[nodiscard]] WEFT_DEVICE std::byte* at(Index row, Index byte) const {
    return data + row * pitch + byte;
  }
  [[nodiscard]] WEFT_DEVICE Rows from(Index row, Index byte) const {
    return {at(row, byte), pitch};
  }
  [[nodiscard]] WEFT_DEVICE bool starts_aligned() const { return Rows{data, 0}.aligned(); }
  [[nodiscard]] WEFT_DEVICE bool aligned() const {
    return (reinterpret_cast<std::uintptr_t>(data) | pitch) % pack_alignment == 0;
  }
};

WEFT_DEVICE Rows rows_of(const ConstMatrix& matrix, Index element_bytes) {
  return {static_cast<std::byte*>(const_cast<void*>(matrix.data)),
          matrix.row_stride * element_bytes};
}

/// The same tile in several places.
template <class T>
concept RowsList = requires(const T list) {
  { list.size() } -> std::same_as<std::size_t>;
  Rows(list[0]);
};

/// How many rows a tile has, and how many bytes each.
struct Extent {
  int rows;
  int bytes;

  [[nodiscard]] constexpr bool empty() const { return rows <= 0 || bytes <= 0; }
  [[nodiscard]] constexpr bool whole_packs() const { return bytes % pack_bytes == 0; }
  [[nodiscard]] constexpr int padded_bytes() const {
    return (bytes + pack_bytes - 1) & -pack_bytes;
  }
  /// Of an outbox, and of slices of it. The extra pack spreads a column over the banks of shared
  /// memory.
  [[nodiscard]] constexpr int pitch() const { return padded_bytes() + pack_bytes; }
};

constexpr Extent extent_of(const Rect& rect, int element_bytes) {
  return {static_cast<int>(rect.rows), static_cast<int>(rect.columns) * element_bytes};
}

/// Some of a lane's packs, evenly spaced in the tile. Few warps store a fused kernel's tiles, so
/// instructions count: with even spacing, an address costs one addition.
struct Batch {
  unsigned row;
  unsigned byte;
  unsigned step_rows;
  unsigned step_bytes;
  int count;

  /// Calls `visit(i, address)` for up to `Size` packs.
  template <int Size, class Visit>
  WEFT_DEVICE void for_each(Rows rows, const Visit& visit) const {
    std::byte* address = rows.at(row, byte);
    const Index stride = step_rows * rows.pitch + step_bytes;
    WEFT_UNROLL
    for (int i = 0; i < Size; ++i, address += stride) {
      if (i == 0 || i < count) visit(i, address);
    }
  }
};

/// In packs. A constant spares few warps the divisions.
template <Lanes Team>
inline constexpr unsigned usual_strip = Team::lanes > 64 ? 32 : std::min(Team::lanes, 8);

/// Deals the packs of a tile out to the lanes, neighbours to neighbours, and calls `visit` with
/// each of a lane's batches of up to `Size`. The whole team goes along a long row; short rows are
/// cut into strips, which groups of lanes go down. A strip's width must divide the lanes.
template <int Size, Lanes Team, class Visit>
WEFT_DEVICE void for_each_batch(Team team, Extent extent, const Visit& visit,
                                unsigned strip = usual_strip<Team>) {
  constexpr unsigned lanes = Team::lanes;
  static_assert(lanes % usual_strip<Team> == 0);
  if (extent.empty()) return;
  const unsigned lane = team.lane();
  const int packs = extent.padded_bytes() / pack_bytes;
  // A team of several warps goes the way that fills its batches better.
  const int down = lanes > 64 ? std::min(extent.rows * strip, Size * lanes) : lanes;
  const bool along = lanes == 1 || packs >= down || extent.rows == 1;

  // A line is a row if the team goes along, and else a column of packs.
  const int lines = along ? extent.rows : packs;
  const int length = along ? packs : extent.rows;
  const int pace = along ? lanes : lanes / strip;
  const int start = static_cast<int>(along ? lane : lane / strip);
  const int per_line = static_cast<int>(along ? (length + lanes - 1 - start) / lanes
                                              : (length + pace - 1 - start) / (lanes / strip));
  WEFT_NO_UNROLL
  for (int line = along ? 0 : lane % strip; line < lines; line += along ? 1 : strip) {
    const auto batch_at = [](int row, int pack, int rows_on, int packs_on, int count) {
      return Batch{static_cast<unsigned>(row), static_cast<unsigned>(pack * pack_bytes),
                   static_cast<unsigned>(rows_on), static_cast<unsigned>(packs_on * pack_bytes),
                   count};
    };
    Batch batch =
        along ? batch_at(line, start, 0, pace, per_line) : batch_at(start, line, pace, 0, per_line);
    WEFT_NO_UNROLL
    for (; batch.count > 0; batch.count -= Size) {
      visit(batch);
      batch.row += Size * batch.step_rows;
      batch.byte += Size * batch.step_bytes;
    }
  }
}

template <int Size>
WEFT_DEVICE std::array<Pack, Size> load_batch(const Batch& batch, Rows from) {
  // A pack beyond the count repeats the one before, which costs less than leaving it out.
  std::array<Pack, Size> packs;
  const std::byte* address = from.at(batch.row, batch.byte);
  const Index stride = batch.step_rows * from.pitch + batch.step_bytes;
  WEFT_UNROLL
  for (int i = 0; i < Size; ++i) {
    if (i > 0 && i < batch.count) address += stride;
    packs[i] = load_pack(address);
  }
  return packs;
}

template <std::size_t Size, RowsList To>
WEFT_DEVICE void store_batch(const Batch& batch, const std::array<Pack, Size>& packs,
                             const To& to) {
  WEFT_NO_UNROLL
  for (int place = 0; place < static_cast<int>(to.size()); ++place) {
    batch.for_each<Size>(to[place],
                         [&](int i, std::byte* address) { store_pack(address, packs[i]); });
  }
}

/// Copies a tile to several places, which may be on other ranks. All rows are aligned, and padded
/// to whole packs.
template <Lanes Team, RowsList To>
WEFT_DEVICE void copy_aligned_rows(Team team, Rows from, Extent extent, const To& to,
                                   unsigned strip = usual_strip<Team>) {
  constexpr int size = Team::copy_batch;
  if constexpr (CopyEngineTeam<Team>) {
    if (team.is_in_outbox(from.data)) {
      WEFT_NO_UNROLL
      for (int i = 0; i < static_cast<int>(to.size()) && !extent.empty(); ++i)
        team.push_rows(from, extent, to[i]);
      return;
    }
  }
  for_each_batch<size>(
      team, extent,
      [&](const Batch& batch) { store_batch(batch, load_batch<size>(batch, from), to); }, strip);
}

/// A row cut where its destination's packs begin: a head, whole packs, and a tail.
struct RaggedRow {
  static constexpr int most_edge_bytes = 2 * (pack_bytes - 1);

  int head;
  int tail;

  WEFT_DEVICE RaggedRow(const std::byte* target, int bytes)
      : head(std::min(static_cast<int>(-reinterpret_cast<std::uintptr_t>(target) % pack_bytes),
                      bytes)),
        tail(head + ((bytes - head) & -pack_bytes)) {}
};

/// Copies rows of any alignment, all but their heads and tails at full width.
template <Lanes Team>
WEFT_OUT_OF_LINE void copy_ragged_rows(Team team, Rows from, Extent extent, Rows to) {
  constexpr int size = std::min(Team::copy_batch, 4);
  if (extent.empty()) return;
  for_each_batch<size>(team, extent, [&](const Batch& batch) {
    const auto for_each_pack = [&](const auto& visit) {
      WEFT_UNROLL
      for (int i = 0; i < size; ++i) {
        const Index row = batch.row + i * batch.step_rows;
        const RaggedRow cut(to.at(row, 0), extent.bytes);
        const int byte = cut.head + static_cast<int>(batch.byte + i * batch.step_bytes);
        if (i < batch.count && byte < cut.tail) visit(i, row, byte);
      }
    };
    std::array<Pack, size> packs{};
    for_each_pack(
        [&](int i, Index row, int byte) { packs[i] = load_unaligned(from.at(row, byte)); });
    for_each_pack([&](int i, Index row, int byte) { store_pack(to.at(row, byte), packs[i]); });
  });
  share_out(team, extent.rows * RaggedRow::most_edge_bytes, [&](int i) {
    const int row = i / RaggedRow::most_edge_bytes;
    const int edge = i % RaggedRow::most_edge_bytes;
    const RaggedRow cut(to.at(row, 0), extent.bytes);
    const int byte = edge < cut.head ? edge : cut.tail + edge - cut.head;
    if (byte < extent.bytes) *to.at(row, byte) = *from.at(row, byte);
  });
}

template <Lanes Team>
WEFT_DEVICE void copy_rows(Team team, Rows from, Extent extent, Rows to) {
  if constexpr (Team::lanes == 1 && WholeTeam::lanes == 1) {
    if (extent.empty()) return;
    for (int row = 0; row < extent.rows; ++row)
      memcpy(to.at(row, 0), from.at(row, 0), extent.bytes);
  } else if (extent.whole_packs() && from.aligned() && to.aligned()) {
    copy_aligned_rows(team, from, extent, std::array<Rows, 1>{to});
  } else {
    copy_ragged_rows(team, from, extent, to);
  }
}

/// Fills a pack with `count` elements of `Bytes` that lie `step` bytes apart, and then with zeros.
template <int Bytes>
WEFT_OUT_OF_LINE Pack load_spread(const std::byte* first, Index step, int count) {
  using Narrow = std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>;
  using Piece = std::conditional_t<(Bytes < 4), Narrow, std::uint32_t>;
  Pack pack{};
  WEFT_UNROLL
  for (int at = 0; at < pack_bytes; at += sizeof(Piece)) {
    if (at / Bytes >= count) continue;
    const auto* piece = reinterpret_cast<const Piece*>(first + at / Bytes * step + at % Bytes);
    pack.words[at / 4] |= std::uint32_t{*piece} << (at % 4 * 8);
  }
  return pack;
}

WEFT_DEVICE bool is_whole_pack(const std::byte* address, int bytes) {
  return bytes == pack_bytes && reinterpret_cast<std::uintptr_t>(address) % pack_alignment == 0;
}

WEFT_DEVICE Pack load_halves(const std::byte* first, Index step, int count) {
  if (WEFT_USUALLY(step == 2 && is_whole_pack(first, 2 * count))) return load_pack(first);
  return count > 0 ? load_spread<2>(first, step, count) : Pack{};
}

/// Copies rows whose elements of `Bytes` lie `step` bytes apart. Neighbouring lanes take
/// neighbouring rows, which lie side by side if the source is column-major.
template <int Bytes, Lanes Team>
WEFT_OUT_OF_LINE void copy_spread_rows(Team team, Rows from, Index step, Extent extent, Rows to) {
  if (extent.empty()) return;
  share_out(team, extent.rows * (extent.padded_bytes() / pack_bytes), [&](int i) {
    const int row = i % extent.rows;
    const int byte = i / extent.rows * pack_bytes;
    const int bytes = std::min(extent.bytes - byte, int{pack_bytes});
    store_part({to.at(row, byte), bytes},
               load_spread<Bytes>(from.at(row, byte / Bytes * step), step, bytes / Bytes));
  });
}

/// Copies a tile to several places, one after another.
template <Lanes Team, RowsList To>
WEFT_DEVICE void copy_rows_to_each(Team team, Rows from, Extent extent, const To& to) {
  WEFT_NO_UNROLL
  for (std::size_t i = 0; i < to.size(); ++i) {
    if constexpr (Team::lanes == 1) {
      copy_rows(team, from, extent, to[i]);
    } else {
      copy_ragged_rows(team, from, extent, to[i]);
    }
  }
}

}  // namespace weft::device::inline WEFT_PLATFORM
