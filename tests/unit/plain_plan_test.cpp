#include "collectives/plain_plan.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "collectives/pathfinder.hpp"
#include "tests/support/data.hpp"

namespace {

using namespace weft;

struct Operation {
  const char* name;
  Traffic traffic;
  double fewest_bytes;
};

/// `bytes` is the size of the larger buffer.
std::vector<Operation> operations(Index bytes, int ranks, int root) {
  const Index block = bytes / ranks;
  const Cut one_row = Cut::none(1);
  const Cut whole = Cut::none(block * ranks);
  const Cut by_sender{ranks, 1, Cut::sender};
  const Cut by_receiver{block * ranks, block, Cut::receiver};
  const auto size = static_cast<std::int16_t>(ranks);
  const auto one = static_cast<std::int16_t>(root);
  constexpr std::int16_t all = Traffic::everyone;
  const double to_each = static_cast<double>(block) * (ranks - 1);
  return {{"all_reduce", {one_row, whole, size, all, all, true}, 2 * ranks * to_each},
          {"reduce", {one_row, whole, size, all, one, true}, ranks * to_each},
          {"broadcast", {one_row, whole, size, one, all}, ranks * to_each},
          {"reduce_scatter", {one_row, by_receiver, size, all, all, true}, ranks * to_each},
          {"all_gather", {by_sender, Cut::none(block), size}, ranks * to_each},
          {"all_to_all", {by_sender, by_receiver, size}, ranks * to_each},
          {"gather", {by_sender, Cut::none(block), size, all, one}, to_each},
          {"scatter", {one_row, by_receiver, size, one, all}, to_each}};
}

/// What one rank's itinerary loads from, and stores to, the memory of other ranks.
Index bytes_crossing(const PlainPlan& plan, int rank, Openness open) {
  const Traffic& traffic = plan.traffic;
  Itinerary path{};
  find_path(plan, rank, plan.protocol == Protocol::direct ? open : Openness{}, false, path);
  const auto block = [&](Cut::By role, int peer) {
    const int place = traffic.place(peer);
    const Shape shape = fan_of(traffic, role, rank, {}).shape(place, place == traffic.ranks - 1);
    return shape.empty() ? 0 : shape.elements();
  };
  Index bytes = 0;
  for (int i = 0; i < path.stop_count(); ++i) {
    const Stop stop = path.stops.at(i);
    const bool here =
        stop.kind == Stop::own_input || stop.kind == Stop::own_output || stop.kind == Stop::inbox;
    if (here || stop.rank == rank) continue;
    if (i >= path.first_source()) {
      bytes += block(Cut::sender, rank);
    } else {
      bytes += block(i < 2 * path.posts ? Cut::sender : Cut::receiver, stop.rank);
    }
  }
  return bytes;
}

TEST(PlainPlan, FromFourMebibytesLittleMoreThanTheFewestBytesCrossNvlink) {
  for (const int ranks : {2, 3, 4, 6, 8, 16}) {
    const Machine machine{Backend::cuda, ranks, 132};
    for (const Index bytes : {(4L << 20) + 16L * ranks, 50'000'000L, 1L << 30}) {
      for (const auto& [name, traffic, fewest] : operations(bytes, ranks, ranks / 2)) {
        SCOPED_TRACE(testing::Message()
                     << name << ", " << bytes << " bytes, " << ranks << " ranks");
        const PlainPlan plan = plan_plain(machine, traffic);
        ASSERT_NE(plan.protocol, Protocol::packets);
        for (int open = 0; open < 4; ++open) {
          double moved = 0;
          for (int rank = 0; rank < ranks; ++rank) {
            moved += static_cast<double>(bytes_crossing(plan, rank, {open % 2 == 1, open >= 2}));
          }
          EXPECT_GE(moved, fewest);
          EXPECT_LE(moved, 1.1 * fewest);
        }
      }
    }
  }
}

TEST(PlainPlan, WhatATeamTakesAtOnceFitsItsBoxOrItsSlot) {
  test::Dice dice(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Machine machine{dice.pick({Backend::cpu, Backend::cuda}),
                          static_cast<int>(dice.between(1, 64)),
                          static_cast<int>(dice.between(1, 304)), 0, dice.one_in(2)};
    const Index bytes = 8 * dice.between(machine.ranks, 64L << dice.between(0, 34));
    for (const Operation& operation : operations(bytes, machine.ranks, 0)) {
      const PlainPlan plan = plan_plain(machine, operation.traffic);
      SCOPED_TRACE(to_string(plan));
      ASSERT_TRUE(plan.teams >= 1 && plan.teams <= machine.teams);
      const Shape block = plan.traffic.largest_block();
      if (plan.protocol == Protocol::packets) {
        const Index payload = Index{plan.depth} * machine.pack_bytes();
        ASSERT_GE(plan.teams * payload, block.columns);
        ASSERT_LE(payload * (plan.traffic.relayed ? 4 : 2), machine.mailboxes().box_bytes);
      } else {
        const Parts<Index>& tiles = plan.staged.tiles;
        ASSERT_GE(tiles.per_row * tiles.bytes, block.columns);
        ASSERT_LE(tiles.rows * plan.staged.slot_pitch, machine.mailboxes().slot_bytes);
      }
    }
  }
}

TEST(PlainPlan, SmallCallsGoInPacketsAndLargeOnesDirectly) {
  const Machine machine{Backend::cuda, 8, 132};
  for (const Operation& small : operations(1024, 8, 0)) {
    EXPECT_EQ(plan_plain(machine, small.traffic).protocol, Protocol::packets) << small.name;
  }
  for (const Operation& large : operations(1 << 28, 8, 0)) {
    EXPECT_EQ(plan_plain(machine, large.traffic).protocol, Protocol::direct) << large.name;
  }
}

}  // namespace
