#pragma once

#include <algorithm>

#include "weft/device/divisor.hpp"
#include "weft/shape.hpp"

// Tiles, and the order in which a persistent kernel takes them. All of it also runs on the host.

namespace weft::device {

/// A part of a matrix whose shape is a constant. It may reach past any edge of the matrix, and
/// whatever takes a tile then leaves that part out.
template <int Rows, int Columns>
struct Tile {
  static_assert(Rows > 0 && Columns > 0);
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  Index row = 0;  ///< With `column`, of its first element.
  Index column = 0;

  constexpr operator Rect() const { return {row, column, Rows, Columns}; }
};

/// Numbers a grid of tiles down the columns of groups of tile rows, so that those in flight share
/// operands in the cache, and so that tiles 2i and 2i + 1 mostly share their columns.
struct TileOrder {
  int rows = 0;
  int columns = 0;
  Divisor group_rows;
  Divisor last_group_rows;
  Divisor group_tiles;
  int first_row = 0;  ///< With first_column, rotates the grid, so that ranks begin apart.
  int first_column = 0;

  constexpr TileOrder() = default;
  constexpr TileOrder(Shape grid, int group)
      : rows(static_cast<int>(grid.rows)),
        columns(static_cast<int>(grid.columns)),
        group_rows(group),
        last_group_rows(rows % group > 0 ? rows % group : group),
        group_tiles(std::max(group * columns, 1)) {}

  [[nodiscard]] constexpr int tiles() const { return rows * columns; }

  [[nodiscard]] constexpr Rect tile_at(int index, Shape tile) const {
    const int group_start = group_tiles.quotient(index) * group_rows.value();
    const bool is_last = group_start + group_rows.value() > rows;
    const Divisor height = is_last ? last_group_rows : group_rows;
    const int in_group = group_tiles.remainder(index);
    const int row = wrap(group_start + height.remainder(in_group) + first_row, rows);
    const int column = wrap(height.quotient(in_group) + first_column, columns);
    return {Index{row} * static_cast<int>(tile.rows),
            Index{column} * static_cast<int>(tile.columns), tile.rows, tile.columns};
  }

  /// How many tile rows those before this one can touch, if the grid is not rotated.
  [[nodiscard]] constexpr int rows_reached(int index) const {
    return std::min((group_tiles.quotient(index - 1) + 1) * group_rows.value(), rows);
  }

 private:
  static constexpr int wrap(int index, int count) { return index < count ? index : index - count; }
};

/// The tiles that cover a matrix, in a TileOrder. There must be fewer than 2^30.
template <int Rows, int Columns>
class TileSchedule {
 public:
  /// Every `step`th tile from some one on, for a range-based loop.
  class Share;

  constexpr TileSchedule() = default;
  /// Groups of one tile row give the order of a row-major matrix.
  constexpr explicit TileSchedule(Shape matrix, int group_rows = 8)
      : order_(grid_of(matrix),
               std::max(1, static_cast<int>(std::min<Index>(group_rows, grid_of(matrix).rows)))) {}

  [[nodiscard]] constexpr int size() const { return order_.tiles(); }

  constexpr Tile<Rows, Columns> operator[](int index) const {
    const Rect rect = order_.tile_at(index, {Rows, Columns});
    return {rect.row, rect.column};
  }

 private:
  static constexpr Shape grid_of(Shape matrix) {
    return {ceil_div<Index>(matrix.rows, Rows), ceil_div<Index>(matrix.columns, Columns)};
  }

  TileOrder order_;
};

template <int Rows, int Columns>
class TileSchedule<Rows, Columns>::Share {
 public:
  struct End {};

  constexpr Share(const TileSchedule& schedule, int first, int step)
      : schedule_(schedule), index_(first), step_(step) {}

  [[nodiscard]] constexpr Share begin() const { return *this; }
  [[nodiscard]] constexpr End end() const { return {}; }
  constexpr bool operator==(End /*end*/) const { return index_ >= schedule_.size(); }
  constexpr Tile<Rows, Columns> operator*() const { return schedule_[index_]; }
  constexpr void operator++() { index_ += step_; }

 private:
  TileSchedule schedule_;  ///< A copy, so that a loop may range over a temporary's share.
  int index_;
  int step_;
};

}  // namespace weft::device
