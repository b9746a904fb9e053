#include "collectives/gemm_plan.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <set>

#include "collectives/tile_model.hpp"
#include "tests/support/data.hpp"
#include "weft/device/slice_reduction.hpp"

namespace {

using namespace weft;

Machine random_machine(test::Dice& dice) {
  const bool gpu = dice.one_in(2);
  return {gpu ? Backend::cuda : Backend::cpu, static_cast<int>(dice.between(1, 64)),
          static_cast<int>(dice.between(1, gpu ? 304 : 8)), gpu ? dice.pick({64, 227}) << 10 : 0};
}

device::Schedule random_schedule(test::Dice& dice, const Machine& machine, int element_bytes) {
  const Index rows = dice.between(1, 3000);
  ProductSizes sizes{
      dice.one_in(3) ? plan_weave(machine.ranks, rows, 128) : device::Weave::none(rows),
      dice.between(1, 9000), element_bytes};
  if (dice.one_in(3)) sizes.store_tile = {dice.between(30, 128), dice.between(30, 256)};
  return rotated(plan_tiles(machine, sizes), dice.pick({Axis::rows, Axis::columns}),
                 static_cast<int>(dice.between(0, machine.ranks - 1)), machine.ranks);
}

TEST(Plan, StoreTilesCoverTheProductOnceAndTheirSlicesFitASlot) {
  test::Dice dice(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Machine machine = random_machine(dice);
    const int element_bytes = dice.pick({2, 4});
    const device::Schedule schedule = random_schedule(dice, machine, element_bytes);
    ASSERT_LE(schedule.teams, machine.teams);
    std::set<std::pair<Index, Index>> corners;
    Index covered = 0;
    Index largest_slice = 0;
    const auto count = [&](const Rect& part) {
      if (part.empty()) return;
      EXPECT_TRUE(corners.emplace(part.row, part.column).second);
      covered += part.shape().elements();
      const device::Parcel tile{{nullptr, 0}, part};
      const Rect slice = device::Slices(tile, element_bytes, machine.ranks)[0].where;
      const device::Extent extent = device::extent_of(slice, element_bytes);
      largest_slice = std::max(largest_slice, Index{extent.rows} * extent.pitch());
    };
    for (int tile = 0; tile < schedule.tiles(); ++tile) {
      schedule.for_each_part(schedule.tile_at(tile), count);
    }
    EXPECT_EQ(covered, schedule.product.elements());
    // A GPU's packs are narrower than this test's, so it pads less.
    const Index padding =
        machine.backend == Backend::cpu ? 0 : 96 * (128 / machine.ranks + machine.ranks);
    EXPECT_LE(largest_slice, machine.mailboxes().slot_bytes + padding);
  }
}

TEST(Plan, PairedTeamsMostlyShareTheirColumns) {
  test::Dice dice(2);
  int paired = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const device::Schedule schedule = random_schedule(dice, random_machine(dice), 2);
    if (!teams_pair_up(schedule) || schedule.sharers.elements() > 1) continue;
    ++paired;
    int sharing = 0;
    for (int tile = 0; tile < schedule.tiles(); tile += 2) {
      sharing += schedule.tile_at(tile).column == schedule.tile_at(tile + 1).column ? 2 : 0;
    }
    ASSERT_GE(sharing, schedule.order.rows / 2 * 2 * schedule.order.columns);
  }
  EXPECT_GT(paired, 30);
}

TEST(Plan, SharersHaveARectangleOfTilesAndAreResident) {
  test::Dice dice(4);
  int sharing = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Machine machine = random_machine(dice);
    const device::Schedule schedule = random_schedule(dice, machine, 2);
    const auto down = static_cast<int>(schedule.sharers.rows);
    const auto cluster = static_cast<int>(schedule.sharers.elements());
    if (cluster == 1) continue;
    ++sharing;
    ASSERT_EQ(schedule.teams, schedule.tiles());
    ASSERT_LE(schedule.teams, resident_blocks(machine, cluster));
    for (int team = 0; team < schedule.teams; ++team) {
      const int place = team % cluster;
      ASSERT_EQ(schedule.tile_at(team).column, schedule.tile_at(team - place % down).column);
      ASSERT_EQ(schedule.tile_at(team).row, schedule.tile_at(team - place + place % down).row);
    }
  }
  EXPECT_GT(sharing, 10);
}

TEST(Plan, AnEmptyProductStillHasATeam) {
  for (const Shape product : {Shape{0, 4096}, {4096, 0}}) {
    const ProductSizes sizes{device::Weave::none(product.rows), product.columns, 2};
    EXPECT_GT(plan_tiles({Backend::cuda, 1, 132, 227 << 10}, sizes).teams, 0);
  }
}

TEST(Plan, ADivisorIsExactForEveryInt) {
  constexpr int most = std::numeric_limits<int>::max();
  test::Dice dice(3);
  for (int trial = 0; trial < 100000; ++trial) {
    const int value = static_cast<int>(dice.between(1, most >> dice.between(0, 30)));
    const int multiple = most / value * value;
    for (const int number : {0, value - 1, multiple - 1, multiple, most}) {
      ASSERT_EQ(device::Divisor(value).quotient(number), number / value) << value;
    }
  }
}

TEST(Plan, EightGpusStageInUnder64MiBEach) {
  EXPECT_LE((Machine{Backend::cuda, 8, 132, 0}.mailboxes().bytes()), 64 << 20);
}

}  // namespace
