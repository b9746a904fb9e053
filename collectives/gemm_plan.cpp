#include "collectives/gemm_plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "src/text.hpp"

namespace weft {

namespace {

struct Tiles {
  Shape tile;
  Shape store_tile;
};

/// The size of the fewest equal pieces, of at most `largest`, that cover `extent`.
Index even_piece(Index extent, Index largest, Index multiple) {
  extent = std::max<Index>(extent, 1);
  return round_up(ceil_div(extent, ceil_div(extent, largest)), multiple);
}

/// Tiles are large, because each widens and packs its operands anew; store tiles stay in the cache.
Tiles cpu_tiles(const Machine& machine, const ProductSizes& sizes) {
  const Shape& product = sizes.product;
  const Index columns_each = std::max<Index>(1, ceil_div<Index>(product.columns, machine.teams));
  const Shape tile{even_piece(product.rows, 2048, 1),
                   even_piece(product.columns, std::min<Index>(columns_each, 4096), 32)};
  const Index row_bytes = tile.columns * sizes.element_bytes + 64;  // With its padding.
  const Index rows_each =
      std::max<Index>(1, machine.mailboxes().slot_bytes / machine.ranks / row_bytes);
  return {tile, {std::min(tile.rows, rows_each * machine.ranks), tile.columns}};
}

/// The store tile waits in shared memory, which may have room for only part of a tile's width.
Tiles gpu_tiles(const Machine& machine, const ProductSizes& sizes) {
  const Index row_bytes = machine.team_memory_bytes >= (96 << 10) ? 512 : 256;
  const Shape tile = sizes.store_tile.value_or(Shape{largest_store_tile.rows, row_bytes / 2});
  return {tile, {tile.rows, std::min(tile.columns, row_bytes / sizes.element_bytes)}};
}

Tiles choose_tiles(const Machine& machine, const ProductSizes& sizes) {
  if (machine.backend != Backend::cpu) return gpu_tiles(machine, sizes);
  return sizes.store_tile ? Tiles{*sizes.store_tile, *sizes.store_tile} : cpu_tiles(machine, sizes);
}

/// The fewest teams that finish as soon as all would; an even number if that costs under 5%.
int teams_for(int tiles, int available) {
  if (tiles < 2 || available < 2) return 1;
  const int waves = ceil_div(tiles, available);
  const int teams = ceil_div(tiles, waves);
  if (teams % 2 == 0 || teams == tiles) return teams;
  if (teams < available) return teams + 1;
  return ceil_div(tiles, teams - 1) <= 1.05 * waves ? teams - 1 : teams;
}

}  // namespace

device::Schedule plan_tiles(const Machine& machine, const ProductSizes& sizes) {
  const auto [tile, store_tile] = choose_tiles(machine, sizes);
  const Shape grid{ceil_div(sizes.product.rows, tile.rows),
                   ceil_div(sizes.product.columns, tile.columns)};
  if (grid.elements() > std::numeric_limits<int>::max() / 2) {
    fail(ErrorCode::invalid_argument, "out has more than 2^30 tiles of ", tile);
  }
  const int teams = teams_for(static_cast<int>(grid.elements()), machine.teams);
  // Tiles in flight load the least when they form a square, and a tile is half as high as wide.
  const int group_rows = 2 * static_cast<int>(std::lround(std::sqrt(teams / 2.0)));
  return {.product = sizes.product,
          .tile = tile,
          .store_tile = store_tile,
          .teams = teams,
          .tile_rows = static_cast<int>(grid.rows),
          .tile_columns = static_cast<int>(grid.columns),
          .group_rows = std::min(group_rows, static_cast<int>(grid.rows)),
          .first_row = 0,
          .first_column = 0};
}

device::Schedule rotated(device::Schedule schedule, Axis axis, int rank, int ranks) {
  if (axis == Axis::rows) {
    schedule.first_row = static_cast<int>(Index{schedule.tile_rows} * rank / ranks);
  } else {
    schedule.first_column = static_cast<int>(Index{schedule.tile_columns} * rank / ranks);
  }
  return schedule;
}

bool teams_pair_up(const device::Schedule& schedule) {
  return schedule.teams % 2 == 0 && schedule.tile_rows % 2 == 0;
}

}  // namespace weft
