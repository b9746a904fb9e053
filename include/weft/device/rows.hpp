#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/platform.hpp"
#include "weft/shape.hpp"

// Row stores. A tile is contiguous only within a row, so all data moves as rows of packs.

namespace weft::device::inline WEFT_PLATFORM {

/// Where the rows of a tile lie: its first byte, and the bytes from one row to the next.
struct Rows {
  std::byte* data;
  Index pitch;

  [[nodiscard]] WEFT_DEVICE std::byte* at(Index row, Index byte) const {
    return data + row * pitch + byte;
  }
  [[nodiscard]] WEFT_DEVICE Rows from(Index row, Index byte) const {
    return {at(row, byte), pitch};
  }
  [[nodiscard]] WEFT_DEVICE bool aligned() const {
    return (reinterpret_cast<std::uintptr_t>(data) | pitch) % pack_bytes == 0;
  }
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
};

constexpr Extent extent_of(const Rect& rect, int element_bytes) {
  return {static_cast<int>(rect.rows), static_cast<int>(rect.columns) * element_bytes};
}

/// The place of a pack in a tile.
struct Spot {
  int row;
  int byte;
};

/// Deals the packs of a tile out to the lanes, neighbours to neighbours, and calls `visit` with
/// `Batch` of a lane's spots at a time. Those of the last batch may lie below the last row.
template <int Batch, LaneTeam Team, class Visit>
WEFT_DEVICE void for_each_batch(Team team, Extent extent, const Visit& visit) {
  if (extent.empty()) return;
  const int width = extent.padded_bytes();
  const auto spot_of = [&](int pack) {
    return Spot{pack * pack_bytes / width, pack * pack_bytes % width};
  };
  const Spot step = spot_of(Team::lanes);
  WEFT_NO_UNROLL
  for (Spot next = spot_of(team.lane()); next.row < extent.rows;) {
    std::array<Spot, Batch> spots;
    WEFT_UNROLL
    for (int i = 0; i < Batch; ++i) {
      spots[i] = next;
      next = {next.row + step.row, next.byte + step.byte};
      if (next.byte >= width) next = {next.row + 1, next.byte - width};
    }
    visit(spots);
  }
}

template <std::size_t Batch>
WEFT_DEVICE std::array<Pack, Batch> load_batch(Rows from, const std::array<Spot, Batch>& spots,
                                               int rows) {
  std::array<Pack, Batch> packs{};
  WEFT_UNROLL
  for (std::size_t i = 0; i < Batch; ++i) {
    if (spots[i].row < rows) packs[i] = load_pack(from.at(spots[i].row, spots[i].byte));
  }
  return packs;
}

/// Stores a batch to `to(0)` up to `to(count - 1)`.
template <std::size_t Batch, class Destinations>
WEFT_DEVICE void store_batch(const std::array<Pack, Batch>& packs,
                             const std::array<Spot, Batch>& spots, int rows, int count,
                             const Destinations& to) {
  WEFT_NO_UNROLL
  for (int destination = 0; destination < count; ++destination) {
    const Rows target = to(destination);
    WEFT_UNROLL
    for (std::size_t i = 0; i < Batch; ++i) {
      if (spots[i].row < rows) store_pack(target.at(spots[i].row, spots[i].byte), packs[i]);
    }
  }
}

template <class RowsOf>
WEFT_DEVICE bool all_aligned(int count, const RowsOf& rows_of) {
  bool aligned = true;
  WEFT_NO_UNROLL
  for (int i = 0; i < count; ++i) aligned &= rows_of(i).aligned();
  return aligned;
}

/// Copies rows of any alignment. Each row is cut where its destination's packs begin, so that all
/// but its head and tail are stored at full width.
template <LaneTeam Team>
WEFT_DEVICE void copy_ragged_rows(Team team, Rows from, Extent extent, Rows to) {
  for_each_batch<1>(team, {extent.rows, extent.bytes + pack_bytes - 1}, [&](const auto& spots) {
    const std::byte* source = from.at(spots[0].row, 0);
    std::byte* target = to.at(spots[0].row, 0);
    const int first =
        spots[0].byte - static_cast<int>(reinterpret_cast<std::uintptr_t>(target) % pack_bytes);
    if (first >= 0 && first + pack_bytes <= extent.bytes) {
      store_pack(target + first, load_unaligned(source + first));
      return;
    }
    const int end = std::min(first + pack_bytes, extent.bytes);
    WEFT_NO_UNROLL
    for (int byte = std::max(first, 0); byte < end; ++byte) target[byte] = source[byte];
  });
}

/// Copies a tile to `to(0)` up to `to(count - 1)`, which may be on other ranks.
template <LaneTeam Team, class Destinations>
WEFT_DEVICE void copy_rows(Team team, Rows from, Extent extent, int count, const Destinations& to) {
  if (extent.empty()) return;
  if (extent.whole_packs() && from.aligned() && all_aligned(count, to)) {
    for_each_batch<2 * Team::unroll>(team, extent, [&](const auto& spots) {
      store_batch(load_batch(from, spots, extent.rows), spots, extent.rows, count, to);
    });
    return;
  }
  WEFT_NO_UNROLL
  for (int i = 0; i < count; ++i) copy_ragged_rows(team, from, extent, to(i));
}

template <LaneTeam Team>
WEFT_DEVICE void copy_rows(Team team, Rows from, Extent extent, Rows to) {
  copy_rows(team, from, extent, 1, [&](int) { return to; });
}

}  // namespace weft::device::inline WEFT_PLATFORM
