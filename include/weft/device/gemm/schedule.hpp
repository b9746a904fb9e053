#pragma once

#include <algorithm>

#include "weft/device/gemm/weave.hpp"
#include "weft/device/tile.hpp"
#include "weft/shape.hpp"

namespace weft::device {

/// The first stage of a fused kernel: which tile a team multiplies next.
///
/// Team t takes tiles t, t + teams, and so on. All ranks have the same grid; one with a smaller
/// product finds some tiles empty.
struct Schedule {
  Shape product;  ///< In woven rows, like the tiles.
  Weave weave;    ///< Of the product. If it has several strips, a store tile is one turn.
  Shape tile;
  Shape store_tile;
  int teams;
  int split;  ///< Among how many blocks a team may divide K; it then has at most one tile.
  TileOrder order;
  /// Teams in a row whose tiles form a rectangle of so many, and who may share their loads. Unless
  /// each is alone, they have at most one tile.
  Shape sharers{1, 1};

  [[nodiscard]] constexpr int tiles() const { return order.tiles(); }

  /// May reach past the product.
  [[nodiscard]] constexpr Rect tile_at(int index) const { return order.tile_at(index, tile); }

  /// How many rows the tiles before this one can touch, if the grid is not rotated.
  [[nodiscard]] constexpr Index rows_reached(int index) const {
    return order.rows_reached(index) * tile.rows;
  }

  [[nodiscard]] constexpr Rect clip(const Rect& rect) const {
    return intersect(rect, all_of(product));
  }

  /// Calls `visit(part)` for each store tile of a tile: equally often on every rank, so a part
  /// may be empty.
  template <class Visit>
  WEFT_VISITS constexpr void for_each_part(const Rect& whole, const Visit& visit) const {
    const auto extent = [](Index part, Index in_tile, Index in_product) {
      return std::clamp(static_cast<int>(in_product), 0,
                        std::min(static_cast<int>(part), static_cast<int>(in_tile)));
    };
    for (int row = 0; row < tile.rows; row += static_cast<int>(store_tile.rows)) {
      for (int column = 0; column < tile.columns; column += static_cast<int>(store_tile.columns)) {
        const Rect at = whole.moved(row, column);
        visit(Rect{at.row, at.column,
                   extent(store_tile.rows, tile.rows - row, product.rows - at.row),
                   extent(store_tile.columns, tile.columns - column, product.columns - at.column)});
      }
    }
  }
};

}  // namespace weft::device
