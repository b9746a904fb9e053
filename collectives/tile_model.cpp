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
constexpr double intake_rate = 54;
constexpr double cache_rate = 38;   // If all SMs load at once.
constexpr double memory_rate = 13;  // Likewise.
constexpr double shortest_step = 280;
constexpr double step_overhead = 40;
constexpr double tile_overhead = 1200;
constexpr double split_overhead = 2000;  // For each helper.
constexpr double lending_rate = 32;
constexpr double store_rate = 20;
constexpr double reduction_overhead = 12000;
constexpr double reduction_rate = 5;

/// One way to run a product.
struct Candidate {
  Shape product;
  Shape tile;
  Index halves;  ///< Columns of B for each of the result.
  Index depth;
  int split = 1;

  [[nodiscard]] Index tile_rows() const { return ceil_div(product.rows, tile.rows); }
  [[nodiscard]] Index tiles() const {
    return tile_rows() * ceil_div(product.columns, tile.columns);
  }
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
  const double width = real(round_up(way.tile.columns, way.halves > 1 ? box : width_step) * way.halves);
  const double multiplying = real(round_up(way.tile.rows, box)) * width / sums_per_cycle;
  const bool paired = way.split == 1 && way.tile_rows() > 1 && way.tiles() % 2 == 0;
  const double b_rows = real(way.tile.columns * way.halves);
  const double busy = std::min(real(way.tiles() * way.split) / machine.teams, 1.0);
  const double taking_in = (rows + b_rows) * 2 * box / intake_rate;
  const double loading = (rows + (paired ? b_rows / 2 : b_rows)) * 2 * box * busy / cache_rate;
  const double step = std::max({multiplying + step_overhead, taking_in, loading, shortest_step});

  const double result_bytes = 2 * rows * real(way.tile.columns);
  const double sending =
      reduces ? reduction_overhead + result_bytes / reduction_rate : result_bytes / store_rate;
  const double tile =
      real(ceil_div<Index>(way.steps(), way.split)) * step + tile_overhead + multiplying / 2;
  const double waves = real(ceil_div<Index>(way.tiles(), machine.teams));
  const double working = tile + (waves - 1) * std::max(tile, sending);
  const double streaming =
      2 * real(way.depth) * real(way.product.columns * way.halves) / (memory_rate * machine.teams);
  const double lending = (way.split - 1) * (split_overhead + 4 * rows * width / lending_rate);
  // The nearer the lesser limit is to the greater, the more often it is felt.
  return std::max(working, streaming) + 0.15 * std::min(working, streaming) + sending + lending;
}

/// Keeps an earlier entry, with its wider tile or fewer blocks, unless a later one is clearly
/// quicker.
class Contest {
 public:
  Contest(const Machine& machine, const Candidate& fallback, bool reduces)
      : machine_(machine), reduces_(reduces), winner_(fallback) {}

  void enter_splits_of(Candidate way) {
    // Peers may be spinning on all SMs but this rank's share, which is spread over the groups.
    const int most = std::clamp(ceil_div(machine_.teams, groups_of_sms), 2, largest_split);
    for (way.split = 1; way.split <= most && fits(machine_, way); ++way.split) {
      const double time = cycles(machine_, way, reduces_);
      if (time >= 0.99 * best_) continue;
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

Shape quickest_tile(const Machine& machine, const ProductSizes& sizes, Index most_columns) {
  Candidate way{sizes.product(), {}, sizes.gated ? 2 : 1, sizes.depth.value_or(usual_depth)};
  Contest contest(machine, way, sizes.reduces);
  for (const Index most_rows : {largest_store_tile.rows, box}) {
    const Index rows = std::clamp<Index>(round_up<Index>(way.product.rows, 8), 8, most_rows);
    for (Index columns = most_columns / way.halves; columns > 0;
         columns -= sizes.gated ? box : columns > box ? width_step : width_step / 2) {
      way.tile = {sizes.rows.strips > 1 ? sizes.rows.period() : rows, columns};
      contest.enter_splits_of(way);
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
      job.source.a.columns};
  if (wish) {
    for (way.split = *wish; !fits(machine, way);) --way.split;
    return way.split;
  }
  Contest contest(machine, way, false);
  contest.enter_splits_of(way);
  return contest.winner().split;
}

}  // namespace weft
