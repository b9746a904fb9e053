#include "collectives/tile_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace weft {

namespace {

constexpr Index box = 64;  // Rows of a multiplier, columns of a box of B, and the K of a step.
constexpr Index warp_rows = 16;
constexpr Index width_step = 32;
constexpr Index usual_depth = 2048;

/// A cluster lies within one group of SMs. Of an H100's or H200's 132, only these are in groups
/// that take clusters of more than two.
constexpr int all_sms = 132;
constexpr std::array sms_of_groups{18, 18, 16, 16, 16, 16, 16, 8};
constexpr std::array<Shape, 9> all_sharers{
    {{1, 1}, {2, 1}, {1, 2}, {3, 1}, {1, 3}, {4, 1}, {2, 2}, {1, 4}, {4, 2}}};

// In an SM's cycles, or bytes for each. They are fitted to an H200.
constexpr double sums_per_cycle = 31.5;
constexpr double width_overhead = 6;
constexpr double swapped_cost = 1.03;
constexpr double cache_rate = 39;     // If all SMs load at once.
constexpr double memory_rate = 19.3;  // Likewise.
constexpr double lone_cache_rate = 100;
constexpr double idle_memory_cost = 0.6;
constexpr double most_saved_in_step = 0.8;
constexpr double others_to_save_half = 40;
constexpr double split_line_cost = 1.06;
constexpr double split_sector_cost = 1.35;
constexpr double shortest_step = 236;
constexpr double tile_overhead = 1200;
constexpr double launch_overhead = 5600;
constexpr double sharer_overhead = 60;
constexpr double split_overhead = 600;
constexpr double lender_overhead = 300;
constexpr double usual_head_start = 1800;  // Of B, which is fetched before A can be read.
constexpr double supplied_head_start = 12000;
constexpr double lending_rate = 17;
constexpr double store_rate = 19;
constexpr double reduction_overhead = 12000;
constexpr double reduction_rate = 5;

constexpr double real(Index value) { return static_cast<double>(value); }

/// The greatest of some limits, or more: the nearer another is to it, the more often that is felt.
template <class... Limits>
double combined(Limits... limits) {
  const auto squared = [](double x) { return x * x; };
  return std::sqrt(std::sqrt(std::sqrt((squared(squared(squared(limits))) + ...))));
}

/// One way to run a product.
struct Candidate {
  Shape product;
  Index halves;  ///< Columns of B for each of the result.
  Index depth;
  int element_bytes;
  int channels;         ///< Of a supply, each of which needs a block.
  bool reduces;         ///< Or otherwise sends its tiles to peers.
  Index turn_rows = 0;  ///< If the rows are woven.
  Shape tile{};
  Shape sharers{1, 1};
  int split = 1;

  friend bool operator==(const Candidate&, const Candidate&) = default;

  [[nodiscard]] Index tiles() const { return grid_of(product, tile, sharers).elements(); }
  [[nodiscard]] Index steps() const { return ceil_div(depth, box); }
  [[nodiscard]] int cluster() const { return static_cast<int>(sharers.elements()) * split; }
  [[nodiscard]] Index rows() const { return std::min(tile.rows, product.rows); }
  [[nodiscard]] Index width() const {
    return round_up(tile.columns, halves > 1 ? box : width_step) * halves;
  }
  [[nodiscard]] Index lent_bytes() const {
    return (split - 1) * round_up(rows(), warp_rows) * width() * Index{sizeof(float)};
  }
};

Candidate candidate_for(const ProductSizes& sizes) {
  const Shape product = sizes.product();
  return {.product = {std::max<Index>(product.rows, 1), std::max<Index>(product.columns, 1)},
          .halves = sizes.gated ? 2 : 1,
          .depth = sizes.depth.value_or(usual_depth),
          .element_bytes = sizes.element_bytes,
          .channels = sizes.channels,
          .reduces = sizes.reduces,
          .turn_rows = sizes.rows.strips > 1 ? sizes.rows.period() : 0};
}

bool fits(const Machine& machine, const Candidate& way) {
  const int cluster = way.cluster();
  if (cluster == 1) return true;
  const Index blocks = std::max<Index>(way.tiles() * way.split, way.channels);
  return cluster <= largest_split && blocks <= resident_blocks(machine, cluster) &&
         way.split <= way.steps() && way.lent_bytes() <= lending_room;
}

/// How many blocks share a load of B, as rows, and of A, as columns. Teams that the schedule leaves
/// alone still pair up. If rows are odd, some pairs straddle two columns, and those set the pace.
std::array<double, 2> blocks_per_load(const Machine& machine, const Candidate& way) {
  if (way.cluster() > 1 || !tiles_pair_up(machine, way.product, way.tile)) {
    return {real(way.sharers.rows), real(way.sharers.columns)};
  }
  const Index rows = ceil_div(way.product.rows, way.tile.rows);
  if (rows == 1) return {1, 2};
  return {rows % 2 == 0 ? 2 : 2 * real(rows) / real(rows + 2), 1};
}

/// The rows that a block fetches from L2. In a single wave, blocks keep in step, and rows that many
/// of them fetch cost less.
double fetched_rows(const Machine& machine, const Candidate& way) {
  const Shape grid = grid_of(way.product, way.tile);
  const double saving = grid.elements() <= machine.teams ? most_saved_in_step : 0;
  const auto fetched = [&](Index rows, Index tiles, double sharers) {
    const double others = std::max(real(tiles) / sharers - 1, 0.0);
    return real(rows) / sharers * (1 - saving * others / (others + others_to_save_half));
  };
  const auto [down, across] = blocks_per_load(machine, way);
  return fetched(way.rows(), grid.columns, across) +
         fetched(way.tile.columns * way.halves, grid.rows, down);
}

/// If an operand's rows are as long as K, they may not begin where L2's lines or sectors do.
double cost_of_alignment(Index depth) {
  if (depth % box == 0) return 1;
  return depth % 16 == 0 ? split_line_cost : split_sector_cost;
}

/// For a tile and a step.
double multiplying_cycles(const Candidate& way) {
  const double height = is_swapped(way.tile, way.element_bytes, way.halves > 1)
                            ? swapped_cost * real(round_up<Index>(way.tile.rows, 8))
                            : real(round_up(way.tile.rows, box));
  return height * (real(way.width()) + width_overhead) / sums_per_cycle;
}

/// From a tile's last step until it has been sent. A team's blocks share this work, unless they
/// have peers to look after.
double finishing_cycles(const Candidate& way) {
  const bool is_alone = !way.reduces && way.channels == 0;
  const Index owners = is_alone ? std::min<Index>(way.split, ceil_div(way.rows(), warp_rows)) : 1;
  const double bytes = 2 * real(way.rows() * way.tile.columns) / real(owners);
  const double sending =
      way.reduces ? reduction_overhead + bytes / reduction_rate : bytes / store_rate;
  if (way.split == 1) return sending;
  return sending + split_overhead + way.split * lender_overhead +
         real(way.lent_bytes()) / real(owners) / lending_rate;
}

double cycles(const Machine& machine, const Candidate& way) {
  const Index blocks = way.tiles() * way.split;
  const double waves =
      way.cluster() > 1
          ? 1
          : real(ceil_div<Index>(blocks, usable_teams(machine, way.product, way.tile)));
  const double busy = real(blocks) / waves / machine.teams;

  const double multiplying = multiplying_cycles(way);
  const double fetching = fetched_rows(machine, way) * 2 * box * cost_of_alignment(way.depth) *
                          (busy / cache_rate + (1 - busy) / lone_cache_rate);
  const double step = combined(multiplying, fetching, shortest_step);
  const double tile =
      real(ceil_div<Index>(way.steps(), way.split)) * step + tile_overhead + multiplying / 2;
  const double finishing = finishing_cycles(way);
  const double working = tile + (waves - 1) * std::max(tile, finishing);

  // Memory keeps up its rate only while nearly all SMs ask for more.
  const double rate = memory_rate * machine.teams / (1 + idle_memory_cost * (1 - busy));
  const double b_bytes = 2 * real(way.depth) * real(way.product.columns * way.halves);
  const double head_start = busy * (way.channels > 0 ? supplied_head_start : usual_head_start);
  const double streaming = std::max(b_bytes / rate - head_start, 0.0);

  const double starting = busy * launch_overhead + real(way.sharers.elements()) * sharer_overhead;
  return starting + combined(working, streaming) + finishing;
}

/// From one width of tile to the next narrower. Narrow ones may share an instruction.
Index step_below(Index columns, bool gated) {
  if (gated) return box;
  return columns > 2 * box ? width_step : width_step / 2;
}

/// Keeps an earlier entry, with its wider tile or fewer blocks, unless a later one is clearly
/// quicker.
class Contest {
 public:
  Contest(const Machine& machine, const Candidate& fallback)
      : machine_(machine),
        // Peers may be spinning on all SMs but this rank's share, which is spread over the groups.
        largest_cluster_(std::max(ceil_div<int>(machine.teams, sms_of_groups.size()), 2)),
        winner_(fallback) {}

  void enter_clusters_of(Candidate way) {
    const Shape grid = grid_of(way.product, way.tile);
    for (const Shape sharers : all_sharers) {
      way.sharers = sharers;
      // To share a woven A, the loader would have to load it strip by strip.
      const Index most_across = way.turn_rows > 0 ? 1 : grid.columns;
      if (sharers.rows <= grid.rows && sharers.columns <= most_across) enter_splits_of(way);
      if (machine_.backend != Backend::cuda || grid.elements() > machine_.teams) return;
    }
  }

  void enter_splits_of(Candidate way) {
    for (way.split = 1; way.cluster() <= largest_cluster_; ++way.split) {
      if (way.split > 1 && way.tiles() * way.split > machine_.teams) return;
      if (!fits(machine_, way)) continue;
      const double time = cycles(machine_, way);
      if (time >= 0.995 * best_) continue;
      best_ = time;
      winner_ = way;
    }
  }

  [[nodiscard]] const Candidate& winner() const { return winner_; }
  [[nodiscard]] double best() const { return best_; }

 private:
  const Machine& machine_;
  int largest_cluster_;
  Candidate winner_;
  double best_ = std::numeric_limits<double>::infinity();
};

/// Tries heights that divide the rows evenly, down to one that a multiplier can take, and widths
/// up to that of `way`.
Shape search_tiles(const Machine& machine, Candidate way) {
  Contest contest(machine, way);
  const Index widest = way.tile.columns;
  for (Index most = largest_store_tile.rows; most >= box; most = way.tile.rows - 8) {
    way.tile.rows = way.turn_rows > 0 ? way.turn_rows : even_piece(way.product.rows, most, 8);
    for (Index columns = widest; columns > 0; columns -= step_below(columns, way.halves > 1)) {
      way.tile.columns = columns;
      contest.enter_clusters_of(way);
    }
    if (way.turn_rows > 0) break;
  }
  return contest.winner().tile;
}

}  // namespace

bool is_swapped(Shape tile, int element_bytes, bool gated) {
  return tile.rows > box && tile.rows <= largest_store_tile.rows - 8 &&
         tile.columns == largest_store_tile.columns && element_bytes == 2 && !gated;
}

int resident_blocks(const Machine& machine, int cluster) {
  int sms = 0;
  for (const int group : sms_of_groups) sms += group / cluster * cluster;
  return (cluster <= 2 ? machine.teams : machine.teams * sms / all_sms) / cluster * cluster;
}

Shape quickest_tile(const Machine& machine, const ProductSizes& sizes, Index most_columns) {
  // A search can take longer than the product, and programs repeat a few products.
  struct Search {
    Candidate way;
    int teams;
    Backend backend;
    Shape found;
  };
  constexpr std::size_t most_remembered = 64;
  thread_local std::vector<Search> searches;

  Candidate way = candidate_for(sizes);
  way.tile.columns = most_columns / way.halves;
  for (const Search& old : searches) {
    if (old.way == way && old.teams == machine.teams && old.backend == machine.backend)
      return old.found;
  }
  if (searches.size() == most_remembered) searches.erase(searches.begin());
  searches.push_back({way, machine.teams, machine.backend, search_tiles(machine, way)});
  return searches.back().found;
}

double product_cycles(const Machine& machine, const ProductSizes& sizes) {
  if (sizes.product().empty()) return 0;
  Candidate way = candidate_for(sizes);
  way.tile = quickest_tile(machine, sizes, largest_store_tile.columns);
  Contest contest(machine, way);
  contest.enter_clusters_of(way);
  return contest.best();
}

Shape quickest_sharers(const Machine& machine, const ProductSizes& sizes, Shape tile) {
  if (sizes.product().empty()) return {1, 1};
  Candidate way = candidate_for(sizes);
  way.tile = tile;
  Contest contest(machine, way);
  contest.enter_clusters_of(way);
  return contest.winner().sharers;
}

int quickest_split(const Machine& machine, const device::GemmJob& job, std::optional<int> wish) {
  const device::Schedule& schedule = job.schedule;
  // This rank's product may be smaller than its grid.
  const Index rows = schedule.order.rows <= 1 ? std::max<Index>(schedule.product.rows, 1)
                                              : schedule.order.rows * schedule.tile.rows;
  Candidate way{.product = {rows, schedule.order.columns * schedule.tile.columns},
                .halves = job.epilogue.gated() ? 2 : 1,
                .depth = job.source.a.columns,
                .element_bytes = job.out.element_bytes,
                .channels = job.source.supply.channels,
                .reduces = job.route.kind != device::Route::local,
                .tile = schedule.tile,
                .sharers = schedule.sharers};
  if (wish) {
    for (way.split = *wish; way.split > 1 && !fits(machine, way);) --way.split;
    return way.split;
  }
  Contest contest(machine, way);
  contest.enter_splits_of(way);
  return contest.winner().split;
}

}  // namespace weft
