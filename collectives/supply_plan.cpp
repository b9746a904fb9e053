#include "collectives/supply_plan.hpp"

#include <algorithm>

namespace weft {

namespace {

constexpr Index element_bytes = 2;
constexpr Index step_columns = 64;
constexpr Index most_chunks = 4;
/// Each stage costs two rounds, which less than this would not repay.
constexpr Index least_channel_bytes = 16 << 10;
constexpr Index chunks_per_staging = 14;

/// The rows of a shard in one tile.
Index turn_rows(const device::Weave& weave) {
  return weave.strips > 1 ? weave.strip_rows : largest_store_tile.rows;
}

}  // namespace

Index staged_pitch(Index columns) { return round_up(std::max<Index>(columns, 1), step_columns); }

Index staged_rows(const SupplySizes& sizes) {
  return sizes.staging_bytes / (staged_pitch(sizes.columns) * element_bytes * sizes.rows.strips);
}

Index rows_per_launch(const SupplySizes& sizes) {
  const Index length = std::max<Index>(sizes.rows.length, 1);
  const Index room = staged_rows(sizes);
  if (length <= room) return length;
  const Index turn = std::min(turn_rows(sizes.rows), room);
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
  const Index bytes = rows * columns * element_bytes;
  const Index worthwhile = bytes * sizes.rows.strips * chunks_per_staging / sizes.staging_bytes;
  const Index wanted = sizes.rows.strips > 1 ? std::clamp<Index>(worthwhile, 1, most_chunks) : 1;
  const Index chunk_columns = round_up(ceil_div(columns, wanted), step_columns);
  const Index chunks = ceil_div(columns, chunk_columns);

  const Index channels = std::clamp<Index>(bytes / least_channel_bytes, 1, machine.teams);
  device::Supply supply{};
  supply.stages = static_cast<int>(chunks - 1 + ceil_div(length, rows));
  supply.chunks = static_cast<int>(chunks);
  supply.channels = static_cast<int>(ceil_div(rows, ceil_div(rows, channels)));
  supply.stage_rows = rows;
  supply.stage_woven_rows = band_turns * turn * sizes.rows.strips;
  supply.chunk_columns = chunk_columns;
  supply.columns = columns;
  return supply;
}

}  // namespace weft
