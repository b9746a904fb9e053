#pragma once

#include <algorithm>
#include <optional>

#include "src/machine.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/gemm.hpp"

// How products run. These are pure functions. Whatever ranks must agree on, they work out from
// values that all ranks share.

namespace weft {

inline constexpr Shape largest_store_tile{128, 256};
inline constexpr int largest_split = 8;

struct ProductSizes {
  device::Weave rows;  ///< With `columns`, of the largest result that any rank computes.
  Index columns;
  int element_bytes;
  std::optional<Index> depth{};  ///< K, unless ranks that need the same tile may differ in it.
  bool gated = false;
  bool reduces = false;
  int channels = 0;  ///< Of a supplied A.
  std::optional<Shape> store_tile{};

  [[nodiscard]] Shape product() const { return {rows.woven_rows(), columns}; }
};

/// Empty tiles fill up the last rectangles of sharers.
constexpr Shape grid_of(Shape product, Shape tile, Shape sharers = {1, 1}) {
  return {ceil_div(product.rows, tile.rows * sharers.rows) * sharers.rows,
          ceil_div(product.columns, tile.columns * sharers.columns) * sharers.columns};
}

/// The size of the fewest equal pieces, of at most `largest`, that cover `extent`.
constexpr Index even_piece(Index extent, Index largest, Index multiple) {
  extent = std::max<Index>(extent, 1);
  return round_up(ceil_div(extent, ceil_div(extent, largest)), multiple);
}

/// Weaves the shards of `rows` so that a turn has at most `most` rows, or one of each shard.
device::Weave plan_weave(int shards, Index rows, Index most);

/// The schedule of a rank that has the largest product, with no rotation and no split.
device::Schedule plan_tiles(const Machine& machine, const ProductSizes& sizes);

/// Tiles in flight load the least when they form a square, of this many tile rows.
int square_rows(int teams);

/// Makes each rank begin at another's share of `axis`.
device::Schedule rotated(device::Schedule schedule, Axis axis, int rank, int ranks);

/// Whether a grid of tiles is best shared out among pairs of teams, which leave an odd one idle.
bool tiles_pair_up(const Machine& machine, Shape product, Shape tile);
int usable_teams(const Machine& machine, Shape product, Shape tile);

/// Whether teams 2i and 2i + 1 take equally many tiles, which mostly share an operand.
bool teams_pair_up(const device::Schedule& schedule);

/// How long it takes if every team's senders move so many packs in packets.
double sending_microseconds(const Machine& machine, Index packs);

/// For Route::packets. `wish` counts shots.
device::PacketShares plan_packets(const Machine& machine, const device::Schedule& schedule,
                                  int element_bytes, device::Route::Kind kind,
                                  std::optional<int> wish);

/// For GemmPlan::packet_shots.
int packet_shots(const device::GemmJob& job);

}  // namespace weft
