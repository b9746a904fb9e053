#include "collectives/gemm_plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "collectives/tile_model.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

using device::Divisor;
using device::PacketShares;

struct Tiles {
  Shape tile;
  Shape store_tile;
};

/// Tiles are large, because each widens and packs its operands anew; store tiles stay in the cache.
Tiles cpu_tiles(const Machine& machine, const ProductSizes& sizes) {
  constexpr Index padding = 64;
  const Shape product = sizes.product();
  const Index turn = sizes.rows.period();
  const Index columns_each = std::max<Index>(1, ceil_div<Index>(product.columns, machine.teams));
  const Shape tile{even_piece(product.rows, 2048, turn),
                   even_piece(product.columns, std::min<Index>(columns_each, 4096), 32)};
  const Index slot_bytes = machine.mailboxes().slot_bytes;
  if (sizes.rows.strips > 1) {
    const Index row_bytes = slot_bytes / sizes.rows.strip_rows / padding * padding - padding;
    return {tile, {turn, std::min(tile.columns, row_bytes / sizes.element_bytes)}};
  }
  const Index row_bytes = tile.columns * sizes.element_bytes + padding;
  const Index rows_each = std::max<Index>(1, slot_bytes / machine.ranks / row_bytes);
  return {tile, {std::min(tile.rows, rows_each * machine.ranks), tile.columns}};
}

/// The store tile waits in shared memory, which may have room for only part of a tile's width.
Tiles choose_tiles(const Machine& machine, const ProductSizes& sizes) {
  std::optional<Shape> forced = sizes.store_tile;
  if (forced && sizes.rows.strips > 1) forced->rows = sizes.rows.period();
  if (machine.backend == Backend::cpu)
    return forced ? Tiles{*forced, *forced} : cpu_tiles(machine, sizes);
  const Index row_bytes = machine.team_memory_bytes >= (96 << 10) ? 512 : 256;
  const Shape tile = forced ? *forced : quickest_tile(machine, sizes, row_bytes / 2);
  return {tile, {tile.rows, std::min(tile.columns, row_bytes / sizes.element_bytes)}};
}

/// Whether tiles come in twos that share their columns, or else many rows.
bool have_much_in_common(Shape grid, Shape tile) {
  constexpr Index many_rows = 40;
  return grid.elements() % 2 == 0 && (grid.rows > 1 || tile.rows >= many_rows);
}

/// The fewest teams that finish as soon as all would.
int teams_for(const Machine& machine, Shape product, Shape tile) {
  const auto tiles = static_cast<int>(std::max<Index>(grid_of(product, tile).elements(), 1));
  const int teams = ceil_div(tiles, ceil_div(tiles, usable_teams(machine, product, tile)));
  return tiles_pair_up(machine, product, tile) ? round_up(teams, 2) : teams;
}

/// Each group reads all of B, so a short last one is joined to the others, unless groups must match
/// the stages in which A is supplied.
int group_rows(const Machine& machine, int tile_rows, bool supplied) {
  const int square = square_rows(machine.teams);
  const int groups = std::max((tile_rows + square / 2) / square, 1);
  const int height = supplied ? square : round_up(ceil_div(tile_rows, groups), 2);
  return std::max(std::min(height, tile_rows), 1);
}

int quickest_shots(const Machine& machine, Index packs, bool scatters, bool fits_whole) {
  const LinkFigures& links = machine.links;
  const auto bytes = static_cast<double>(packs * machine.pack_bytes() * machine.teams);
  const double sending = sending_microseconds(machine, packs);
  const double shot = links.light_round + sending;
  const double slot_shot = links.fenced_round + bytes / links.rate;
  if (scatters) return shot < slot_shot ? 1 : 0;
  const double all_at_once = links.light_round + machine.ranks * sending;
  if (fits_whole && all_at_once < 2 * std::min(shot, slot_shot)) return 1;
  return shot < slot_shot ? 2 : 0;
}

}  // namespace

device::Weave plan_weave(int shards, Index rows, Index most) {
  if (shards == 1) return device::Weave::none(rows);
  const auto length = ceil_div<Index>(rows, shards);
  const Index longest = std::max<Index>(most / shards, 1);
  // TMA reads a column-major A in strips of 8 rows.
  const Index multiple = length % 8 == 0 && longest % 8 == 0 && length > longest ? 8 : 1;
  const Index strip = even_piece(length, longest, multiple);
  return {shards, static_cast<int>(strip), length, length, rows};
}

/// A tile is half as high as wide. With few teams, the cache also serves the waves that follow.
int square_rows(int teams) {
  return 2 * std::max(static_cast<int>(std::lround(std::sqrt(teams / 2.0))), 4);
}

device::Schedule plan_tiles(const Machine& machine, const ProductSizes& sizes) {
  const auto [tile, store_tile] = choose_tiles(machine, sizes);
  const Shape product = sizes.product();
  const Shape sharers = quickest_sharers(machine, sizes, tile);
  const Shape grid = grid_of(product, tile, sharers);
  if (grid.elements() > std::numeric_limits<int>::max() / 2) {
    fail(ErrorCode::invalid_argument, "out has more than 2^30 tiles of ", tile);
  }
  const bool shares = sharers.elements() > 1;
  const int teams = shares ? static_cast<int>(grid.elements()) : teams_for(machine, product, tile);
  const int height = shares ? static_cast<int>(sharers.rows)
                            : group_rows(machine, static_cast<int>(grid.rows), sizes.channels > 0);
  return {.product = product,
          .weave = sizes.rows,
          .tile = tile,
          .store_tile = store_tile,
          .teams = teams,
          .split = 1,
          .order = {grid, height},
          .sharers = sharers};
}

device::Schedule rotated(device::Schedule schedule, Axis axis, int rank, int ranks) {
  if (axis == Axis::rows) {
    schedule.order.first_row = static_cast<int>(Index{schedule.order.rows} * rank / ranks);
  } else {
    schedule.order.first_column = static_cast<int>(Index{schedule.order.columns} * rank / ranks);
  }
  return schedule;
}

bool tiles_pair_up(const Machine& machine, Shape product, Shape tile) {
  return machine.backend == Backend::cuda && machine.teams > 1 &&
         have_much_in_common(grid_of(product, tile), tile);
}

int usable_teams(const Machine& machine, Shape product, Shape tile) {
  return machine.teams - (tiles_pair_up(machine, product, tile) ? machine.teams % 2 : 0);
}

bool teams_pair_up(const device::Schedule& schedule) {
  return schedule.teams % 2 == 0 &&
         have_much_in_common({schedule.order.rows, schedule.order.columns}, schedule.tile);
}

double sending_microseconds(const Machine& machine, Index packs) {
  constexpr double senders_share = 0.45;  // Of the rate that a whole block would reach.
  const auto bytes = static_cast<double>(packs * machine.pack_bytes() * machine.teams);
  return bytes / (senders_share * machine.links.packet_rate);
}

PacketShares plan_packets(const Machine& machine, const device::Schedule& schedule,
                          int element_bytes, device::Route::Kind kind, std::optional<int> wish) {
  constexpr Index largest_product_bytes = 2 << 20;  // Packets double what crosses the links.
  const Rect tile = schedule.clip(all_of(schedule.store_tile));
  const auto row = ceil_div<Index>(tile.columns * element_bytes, machine.pack_bytes());
  const Index packs = tile.rows * row;
  const auto each = ceil_div<Index>(packs, machine.ranks);
  const bool scatters = kind == device::Route::reduce_scatter;
  const Index room = machine.box_packs();
  const bool is_small = schedule.product.elements() <= largest_product_bytes / element_bytes;
  const int shots =
      wish.value_or(is_small ? quickest_shots(machine, packs, scatters, packs <= room) : 0);
  const auto if_fits = [&](PacketShares::Kind way, Index in_box) {
    if (shots == 0 || tile.empty() || in_box > room) return PacketShares{};
    return PacketShares{way, Divisor(static_cast<int>(row)), Divisor(static_cast<int>(each))};
  };
  if (scatters) return if_fits(PacketShares::kept, each);
  return shots == 1 ? if_fits(PacketShares::whole, packs)
                    : if_fits(PacketShares::relayed, 2 * each);
}

int packet_shots(const device::GemmJob& job) {
  const PacketShares::Kind kind = job.route.packets.kind;
  if (kind == PacketShares::relayed) return 2;
  return kind != PacketShares::none || job.source.supply.in_packets ? 1 : 0;
}

}  // namespace weft
