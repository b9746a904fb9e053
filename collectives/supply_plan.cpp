#include "collectives/supply_plan.hpp"

#include <algorithm>
#include <limits>

#include "collectives/tile_model.hpp"

namespace weft {

namespace {

using device::Divisor;

constexpr Index element_bytes = device::Supply::element_bytes;
constexpr Index step_columns = 64;
constexpr Index most_chunks = 4;
constexpr double rounds_per_chunk = 2;

/// The rows of a shard in one tile.
Index turn_rows(const device::Weave& weave) {
  return weave.strips > 1 ? weave.strip_rows : largest_store_tile.rows;
}

/// What one of at most `channels` carries of a chunk. A team has many loads in flight from one long
/// row, or from many rows of a narrow strip.
Shape window_of(Shape chunk, Index channels) {
  constexpr Index strip_columns = 256;
  const Index strips = ceil_div(chunk.columns, strip_columns);
  const Index across = std::min(strips, chunk.rows <= channels ? channels / chunk.rows : channels);
  const Index columns = ceil_div(strips, across) * strip_columns;
  const Index down = channels / ceil_div(chunk.columns, columns);
  return {ceil_div(chunk.rows, down), std::min(columns, chunk.columns)};
}

/// Each needs a resident block, also in the clusters of four in which few rows often divide K.
int most_channels(const Machine& machine, Index rows) {
  constexpr Index few_rows = 64;
  if (rows < few_rows && machine.teams >= 32) return resident_blocks(machine, 4);
  return machine.teams < 16 ? machine.teams : machine.teams / 4 * 4;
}

bool is_quicker_in_packets(const Machine& machine, Index packs) {
  return sending_microseconds(machine, packs * machine.ranks) < machine.links.fenced_round;
}

/// How many rows of each shard fit so many bytes of staging memory.
Index rows_in(const SupplySizes& sizes, Index bytes) {
  return bytes / (staged_pitch(sizes.columns) * element_bytes * sizes.rows.strips);
}

}  // namespace

Index staged_pitch(Index columns) { return round_up(std::max<Index>(columns, 1), step_columns); }

Index staged_rows(const SupplySizes& sizes) { return rows_in(sizes, sizes.staging_bytes); }

bool fits_porch(const SupplySizes& sizes, Index rows) {
  return rows <= rows_in(sizes, device::Mailboxes::porch_bytes);
}

Index rows_per_launch(const Machine& machine, const SupplySizes& sizes) {
  const Index length = std::max<Index>(sizes.rows.length, 1);
  const Index room = staged_rows(sizes);
  if (length <= room) return length;
  // Each band reads all of B, so launches take whole ones if they can.
  const Index band = square_rows(machine.teams) * turn_rows(sizes.rows);
  const Index turn = band <= room ? band : std::min(turn_rows(sizes.rows), room);
  return round_up(ceil_div(length, ceil_div(length, room / turn * turn)), turn);
}

device::Supply plan_supply(const Machine& machine, const SupplySizes& sizes, Index length) {
  length = std::max<Index>(length, 1);
  const Index turn = turn_rows(sizes.rows);
  const Index most_bands = device::Tally::most_stages - most_chunks + 1;
  const Index band_turns =
      std::max<Index>(square_rows(machine.teams), ceil_div(length, turn * most_bands));
  const Index rows = std::min(length, band_turns * turn);

  // A chunk of a shard along K is of no use before the shards to its left are whole.
  const Index columns = std::max<Index>(sizes.share_columns, 1);
  const auto bytes = static_cast<double>(rows * sizes.rows.strips * columns * element_bytes);
  const auto worthwhile = static_cast<Index>(bytes / machine.links.rate /
                                             (rounds_per_chunk * machine.links.fenced_round));
  const Index wanted = sizes.rows.strips > 1 ? std::clamp<Index>(worthwhile, 1, most_chunks) : 1;
  const Index chunk_columns = round_up(ceil_div(columns, wanted), step_columns);
  const Index chunks = ceil_div(columns, chunk_columns);

  const int channels = most_channels(machine, rows * sizes.rows.strips);
  const Shape window = window_of({rows, chunk_columns}, channels);
  const Index across = ceil_div(chunk_columns, window.columns);
  const auto divisor = [](Index value) {
    return Divisor(static_cast<int>(std::min<Index>(value, std::numeric_limits<int>::max())));
  };
  device::Supply supply{};
  supply.stages = static_cast<int>(chunks - 1 + ceil_div(length, rows));
  supply.chunks = static_cast<int>(chunks);
  supply.channels = static_cast<int>(across * ceil_div(rows, window.rows));
  supply.stage_rows = rows;
  supply.stage_woven_rows = divisor(band_turns * turn * sizes.rows.strips);
  supply.chunk_columns = divisor(chunk_columns);
  supply.columns = columns;
  supply.window_shape = window;
  supply.windows_across = divisor(across);

  const auto row_packs = ceil_div<Index>(window.columns * element_bytes, machine.pack_bytes());
  const Index packs = window.rows * row_packs;
  supply.row_packs = divisor(row_packs);
  supply.window_packs = divisor(packs);
  supply.in_packets = supply.stages == 1 && fits_porch(sizes, sizes.rows.length) &&
                      packs <= machine.box_packs() &&
                      sizes.packets.value_or(is_quicker_in_packets(machine, packs));
  return supply;
}

}  // namespace weft
