#include "collectives/tile_model.hpp"

#include <algorithm>
#include <limits>

namespace weft {

namespace {

constexpr Index box = 64;  // Rows of a multiplier, columns of a box of B, and the K of a step.
constexpr Index width_step = 32;
constexpr Index usual_depth = 2048;
constexpr int groups_of_sms = 8;

// In an SM's cycles, or bytes for each.
constexpr double sums_per_cycle = 32;
constexpr double swapped_cost = 1.03;
constexpr double intake_rate = 54;
constexpr double cache_rate = 35;   // If all SMs load at once.
constexpr double memory_rate = 13;  // Likewise.
constexpr double shortest_step = 280;
constexpr double step_overhead = 40;
constexpr double tile_overhead = 1200;
constexpr double split_overhead = 2000;    // For each helper.
constexpr double usual_head_start = 4000;  // Of B, which is fetched before A can be read.
constexpr double supplied_head_start = 12000;
constexpr double lending_rate = 10;
constexpr double store_rate = 20;
constexpr double reduction_overhead = 12000;
constexpr double reduction_rate = 5;

/// One way to run a product.
struct Candidate {
  Shape product;
  Shape tile;
  Index halves;  ///< Columns of B for each of the result.
  Index depth;
  int element_bytes;
  bool supplied;
  int split = 1;

  [[nodiscard]] Index tiles() const { return grid_of(product, tile).elements(); }
  [[nodiscard]] Index steps() const { return ceil_div(depth, box); }
};

/// A cluster lies within one group of SMs, so large clusters leave some SMs of each group unused.
bool fits(const Machine& machine, const Candidate& way) {
  const Index usable = way.split <= 2 ? machine.teams : machine.teams * 9 / 10;
  return way.split == 1 || (way.tiles() * way.split <= usable && way.split <= way.steps());
}

double cycles(const Machine& machine, const Candidate& way, bool reduces) {
  const auto real = [](Index value) { return static_cast<double>(value); };
  const double rows = real(std::min(way.tile.rows, way.product.rows));
  const double width =
      real(round_up(way.tile.columns, way.halves > 1 ? box : width_step) * way.halves);
  const bool swapped = way.split == 1 && is_swapped(way.tile, way.element_bytes, way.halves > 1);
  const double height = swapped ? swapped_cost * real(round_up<Index>(way.tile.rows, 8))
                                : real(round_up(way.tile.rows, box));
  const double multiplying = height * width / sums_per_cycle;
  const bool paired = way.split == 1 && tiles_pair_up(machine, way.product, way.tile);
  const double b_rows = real(way.tile.columns * way.halves);
  const double busy = std::min(real(way.tiles() * way.split) / machine.teams, 1.0);
  const double taking_in = (rows + b_rows) * 2 * box / intake_rate;
  const double shared_rows = way.product.rows > way.tile.rows ? b_rows : rows;
  const double loading =
      (rows + b_rows - (paired ? shared_rows / 2 : 0)) * 2 * box * busy / cache_rate;
  const double step = std::max({multiplying + step_overhead, taking_in, loading, shortest_step});

  const double result_bytes = 2 * rows * real(way.tile.columns);
  const double sending =
      reduces ? reduction_overhead + result_bytes / reduction_rate : result_bytes / store_rate;
  const double tile =
      real(ceil_div<Index>(way.steps(), way.split)) * step + tile_overhead + multiplying / 2;
  const double waves =
      real(ceil_div<Index>(way.tiles(), usable_teams(machine, way.product, way.tile)));
  const double working = tile + (waves - 1) * std::max(tile, sending);
  const double b_bytes = 2 * real(way.depth) * real(way.product.columns * way.halves);
  const double head_start = busy * (way.supplied ? supplied_head_start : usual_head_start);
  const double streaming = std::max(b_bytes / (memory_rate * machine.teams) - head_start, 0.0);
  const double lending = (way.split - 1) * (split_overhead + 4 * rows * width / lending_rate);
  // The nearer the lesser limit is to the greater, the more often it is felt.
  return std::max(working, streaming) + 0.15 * std::min(working, streaming) + sending + lending;
}

/// From one width of tile to the next narrower. Narrow ones may share an instruction.
Index step_below(Index columns, bool gated) {
  if (gated) return box;
  return columns > box ? width_step : width_step / 2;
}

/// Keeps an earlier entry, with its wider tile or fewer blocks, unless a later one is clearly
/// quicker.
class Contest {
 public:
  Contest(const Machine& machine, const Candidate& fallback, bool reduces)
      : machine_(machine), reduces_(reduces), winner_(fallback) {}

  /// Each of the `channels` of a supply needs a block.
  void enter_splits_of(Candidate way, int channels = 0) {
    // Peers may be spinning on all SMs but this rank's share, which is spread over the groups.
    const int most = std::clamp(ceil_div(machine_.teams, groups_of_sms), 2, largest_split);
    for (way.split = 1; way.split <= most && fits(machine_, way); ++way.split) {
      const double time = cycles(machine_, way, reduces_);
      if (time >= 0.995 * best_ || machine_.teams / way.split * way.split < channels) continue;
      best_ = time;
      winner_ = way;
    }
  }

  [[nodiscard]] const Candidate& winner() const { return winner_; }

 private:
  const Machine& machine_;
  bool reduces_;
  Candidate winner_;
  double best_ = std::numeric_limits<double>::infinity();
};

}  // namespace

bool is_swapped(Shape tile, int element_bytes, bool gated) {
  return tile.rows > box && tile.rows <= largest_store_tile.rows - 8 &&
         tile.columns == largest_store_tile.columns && element_bytes == 2 && !gated;
}

Shape quickest_tile(const Machine& machine, const ProductSizes& sizes, Index most_columns) {
  Candidate way{sizes.product(),     {},
                sizes.gated ? 2 : 1, sizes.depth.value_or(usual_depth),
                sizes.element_bytes, sizes.supplied};
  Contest contest(machine, way, sizes.reduces);
  const Index highest =
      std::clamp<Index>(round_up<Index>(way.product.rows, 8), 8, largest_store_tile.rows);
  for (Index rows = highest; rows >= std::min(highest, box); rows -= 8) {
    for (Index columns = most_columns / way.halves; columns > 0;
         columns -= step_below(columns, sizes.gated)) {
      way.tile = {sizes.rows.strips > 1 ? sizes.rows.period() : rows, columns};
      if (rows == highest || rows == box || columns == most_columns) contest.enter_splits_of(way);
    }
  }
  return contest.winner().tile;
}

int quickest_split(const Machine& machine, const device::GemmJob& job, std::optional<int> wish) {
  const device::Schedule& schedule = job.schedule;
  Candidate way{
      {schedule.tile_rows * schedule.tile.rows, schedule.tile_columns * schedule.tile.columns},
      schedule.tile,
      job.epilogue.gated() ? 2 : 1,
      job.source.a.columns,
      job.out.element_bytes,
      job.is_supplied()};
  if (wish) {
    for (way.split = *wish; !fits(machine, way);) --way.split;
    return way.split;
  }
  Contest contest(machine, way, false);
  contest.enter_splits_of(way, job.source.supply.channels);
  return contest.winner().split;
}

}  // namespace weft
