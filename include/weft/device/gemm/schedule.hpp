#pragma once

#include <algorithm>

#include "weft/device/gemm/weave.hpp"
#include "weft/shape.hpp"

namespace weft::device {

/// The first stage of a fused kernel: which tile a team multiplies next.
///
/// Team t takes tiles t, t + teams, and so on. Tiles are numbered down the columns of groups of
/// `group_rows` tile rows, so that those in flight share operands in the cache, and so that with an
/// even number of tile rows, tiles 2i and 2i + 1 share their columns. All ranks have the same grid;
/// one with a smaller product finds some tiles empty.
struct Schedule {
  Shape product;  ///< In woven rows, like the tiles.
  Weave weave;    ///< Of the product. If it has several strips, a store tile is one turn.
  Shape tile;
  Shape store_tile;
  int teams;
  int split;  ///< Among how many blocks a team may divide K; it then has at most one tile.
  int tile_rows;
  int tile_columns;
  int group_rows;
  int first_row;  ///< With first_column, rotates the grid, so that ranks send to different peers.
  int first_column;

  [[nodiscard]] constexpr int tiles() const { return tile_rows * tile_columns; }

  /// How often `for_each_part` visits in all of a team's tiles.
  [[nodiscard]] constexpr Index parts_of_team(int team) const {
    const auto along = [](Index whole, Index part) {
      return ceil_div(static_cast<int>(whole), static_cast<int>(part));
    };
    return Index{ceil_div(tiles() - team, teams)} * along(tile.rows, store_tile.rows) *
           along(tile.columns, store_tile.columns);
  }

  /// May reach past the product.
  [[nodiscard]] constexpr Rect tile_at(int index) const {
    const int group_start = index / (group_rows * tile_columns) * group_rows;
    const int height = std::min(group_rows, tile_rows - group_start);
    const int in_group = index - group_start * tile_columns;
    const int row = wrap(group_start + in_group % height + first_row, tile_rows);
    const int column = wrap(in_group / height + first_column, tile_columns);
    return {row * tile.rows, column * tile.columns, tile.rows, tile.columns};
  }

  /// How many rows the first `count` tiles can touch, if the grid is not rotated.
  [[nodiscard]] constexpr Index rows_reached(int count) const {
    return Index{ceil_div(count, group_rows * tile_columns)} * group_rows * tile.rows;
  }

  [[nodiscard]] constexpr Rect clip(const Rect& rect) const {
    return intersect(rect, all_of(product));
  }

  /// Calls `visit(tile)` for each tile of a team.
  template <class Visit>
  [[gnu::always_inline]] constexpr void for_each_tile(int team, const Visit& visit) const {
    for (int index = team; index < tiles(); index += teams) visit(tile_at(index));
  }

  /// Calls `visit(part)` for each store tile of a tile: equally often on every rank, so a part
  /// may be empty.
  template <class Visit>
  [[gnu::always_inline]] constexpr void for_each_part(const Rect& whole, const Visit& visit) const {
    for (int row = 0; row < tile.rows; row += static_cast<int>(store_tile.rows)) {
      for (int column = 0; column < tile.columns; column += static_cast<int>(store_tile.columns)) {
        visit(intersect(all_of(store_tile).moved(whole.row + row, whole.column + column),
                        clip(whole)));
      }
    }
  }

 private:
  static constexpr int wrap(int index, int count) { return index < count ? index : index - count; }
};

}  // namespace weft::device
