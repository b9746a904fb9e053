// Tile schedules; and what depends on the layout of lanes, with a thread for each of some warps.

#include <gtest/gtest.h>

#include <set>

#include "tests/kernels/reduce_every_way.hpp"
#include "tests/support/data.hpp"
#include "tests/support/thread_team.hpp"
#include "weft/device/tile_access.hpp"

namespace test {
namespace {

TEST(TileSchedule, GroupsCoverAMatrixOnceAndInGroupsOfRows) {
  Dice dice(1);
  for (int trial = 0; trial < 300; ++trial) {
    const weft::Shape shape{dice.between(0, 200), dice.between(0, 200)};
    const auto height = static_cast<int>(dice.between(1, 9));
    const weft::device::TileSchedule<7, 16> tiles(shape, height);
    const auto groups = static_cast<int>(dice.between(1, 40));
    std::set<std::pair<Index, Index>> corners;
    Index covered = 0;
    for (int group = 0; group < groups; ++group) {
      for (const weft::Rect tile : decltype(tiles)::Share(tiles, group, groups)) {
        ASSERT_TRUE(tile.row % 7 == 0 && tile.column % 16 == 0);
        ASSERT_TRUE(corners.emplace(tile.row, tile.column).second);
        covered += intersect(tile, all_of(shape)).shape().elements();
      }
    }
    ASSERT_EQ(covered, shape.elements());
    for (int i = 0; i < std::min<Index>(height, shape.rows / 7) && !shape.empty(); ++i) {
      ASSERT_EQ(weft::Rect(tiles[i]), (weft::Rect{7L * i, 0, 7, 16}));
    }
  }
}

/// A matrix of zeros with random strides and alignment, in memory that has room around it.
struct Scattered {
  Scattered(Dice& dice, weft::Shape shape) : memory(1 << 15) {
    const Index step = dice.pick({1, 1, 1, 2});
    const Index pitch = weft::round_up<Index>(shape.columns * step, 8) + dice.pick({0, 8, 8, 1});
    view = {&memory[dice.pick({8, 8, 8, 3})], shape.rows, shape.columns, pitch, step};
  }

  std::vector<double> memory;
  weft::device::View<double> view;
};

TEST(TileAccess, RandomViewsAreCopiedLoadedAndStoredByTwoWarps) {
  using Team = ThreadTeam<64>;
  Dice dice(2);
  for (int trial = 0; trial < 100; ++trial) {
    const weft::Shape shape{dice.between(1, 40), dice.between(1, 40) * dice.pick({1, 8, 8})};
    Scattered from(dice, shape);
    Scattered to(dice, shape);
    for (std::size_t i = 0; i < from.memory.size(); ++i)
      from.memory[i] = static_cast<double>(i + 1);
    const weft::device::Tile<20, 48> tile{dice.between(-3, 30), dice.pick({-5, 0, 8, 16})};
    const bool copies = trial % 2 == 0;
    const weft::Rect part = intersect(all_of(shape), copies ? all_of(shape) : tile);
    std::vector<double> expected = to.memory;
    for (Index i = part.row; i < part.row + part.rows; ++i) {
      for (Index j = part.column; j < part.column + part.columns; ++j)
        expected[&to.view(i, j) - to.memory.data()] = from.view(i, j);
    }
    Team::run([&](Team team) {
      copies ? copy_view(team, from.view, to.view)
             : store(load(team, from.view, tile), to.view, tile);
    });
    ASSERT_TRUE(to.memory == expected) << "trial " << trial;
  }
}

template <class Team, class Job>
void expect_reduced() {
  using T = Job::Value;
  std::vector<T> input(Job::elements);
  for (int i = 0; i < Job::elements; ++i)
    input[i] = static_cast<T>(small_integer(hash(i), 99) - 100);
  const std::vector<T> expected = Job::reference(input);
  std::vector<T> results(expected.size());
  std::array<T, 3 * Team::lanes> scratch{};
  Team::run([&](Team team) { reduce_every_way(team, Job{input.data(), results.data()}, scratch); });
  EXPECT_TRUE(results == expected) << testing::PrintToString(Job::extents);
}

TEST(TileReduction, AnyDimensionsAreReducedOverSevenWarps) {
#define EXPECT_REDUCED(...) expect_reduced<ThreadTeam<224>, __VA_ARGS__>()
  FOR_EACH_REDUCTION_JOB(EXPECT_REDUCED);
}

}  // namespace
}  // namespace test
