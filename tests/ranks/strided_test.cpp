#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using weft::Axis;

/// Every strided form along both axes, with rows padded differently on each rank.
void expect_all_exact(weft::Communicator& comm, weft::Shape whole, PlainCase c, Index pad_unit) {
  for (const Plain collective : all_strided) {
    for (const Axis axis : {Axis::rows, Axis::columns}) {
      c.collective = collective;
      c.strided = {whole, axis, rank() % 3 * pad_unit, (rank() + 1) % 4 * pad_unit};
      expect_exact(comm, c);
    }
  }
}

TEST(Strided, ExtentsThatTheRanksDoNotDivide) {
  for (const weft::Shape whole :
       {weft::Shape{37, 53}, {1, 1}, {2, 301}, {301, 2}, {0, 5}, {5, 0}}) {
    expect_all_exact(world(), whole, {.type = weft::Type::bf16}, 1);
  }
}

TEST(Strided, InPlace) {
  for (const Home home : all_homes) {
    for (const weft::Shape whole : {weft::Shape{5, 7}, {301, 1030}}) {
      expect_all_exact(two_teams(), whole, {.send_home = home, .recv_home = home, .in_place = true},
                       4);
    }
  }
}

TEST(Strided, ManyRoundsOfNarrowAndOfWideRows) {
  for (const Home home : all_homes) {
    const PlainCase c{.type = weft::Type::fp16, .send_home = home, .recv_home = home};
    expect_all_exact(two_teams(), {30'001, 11}, c, 1);
    expect_all_exact(two_teams(), {3, 384 << 10}, c, 16);
  }
}

TEST(Strided, RandomShapesTypesAlignmentsAndBuffers) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(world(), seed);
    const auto padding = [&] { return chance.own.pick<Index>({0, 0, 1, 3, 16, 64}); };
    PlainCase c = random_case(chance, 0);
    c.collective = all_strided.at(seed % all_strided.size());
    c.strided = {{chance.count(400), chance.count(2000)},
                 chance.shared.pick({Axis::rows, Axis::columns}),
                 padding(),
                 padding()};
    expect_exact(chance.shared.one_in(2) ? world() : two_teams(), c);
  }
}

}  // namespace
}  // namespace test
