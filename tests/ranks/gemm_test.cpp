#include "tests/support/gemm_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using enum weft::Type;
using weft::MainLoop;
using weft::Shape;

TEST(Gemm, TilesAreNotTakenAsContiguous) {
  const std::vector<std::pair<Shape, Shape>> matrices_and_tiles{{{256, 128}, {32, 16}},
                                                                {{128, 64}, {64, 32}},
                                                                {{100, 100}, {64, 64}},
                                                                {{64, 32}, {128, 128}}};
  for (const auto& [whole, tile] : matrices_and_tiles) {
    for (const Fusion fusion : all_fusions) {
      for (const MainLoop loop : main_loops()) {
        for (const Index padding : {0, 24}) {
          const auto plan =
              expect_exact(world(), {.fusion = fusion,
                                     .whole = whole,
                                     .k = 8L * ranks(),
                                     .home = padding == 0 ? Home::heap : Home::mixed,
                                     .out = {.padding = padding},
                                     .tuning = {.main_loop = loop, .store_tile = tile}});
          EXPECT_EQ(plan.main_loop, loop);
          EXPECT_EQ(plan.store_tile.columns, tile.columns);
          // A woven tile has equally many rows of each rank.
          if (fusion != Fusion::reduce_scatter && !is_supplied(fusion)) {
            EXPECT_EQ(plan.store_tile, tile);
          }
        }
      }
    }
  }
}

TEST(Gemm, ReadsBInItsOwnLayout) {
  const auto counting = [](Index row, Index column) {
    return static_cast<double>(16 * row + column + 1);
  };
  for (const MainLoop loop : main_loops()) {
    for (const bool column_major : {false, true}) {
      TestMatrix a(world(), {16, 16}, fp16);
      TestMatrix b(world(), {16, 16}, fp16, Home::local, {.column_major = column_major});
      TestMatrix out(world(), {16, 16}, fp32);
      a.fill([](Index row, Index column) { return row == column ? 1 : 0; });
      b.fill(counting);
      const auto plan = weft::gemm(
          {.a = a.view(), .b = b.view(), .out = out.view(), .tuning = {.main_loop = loop}},
          world());
      EXPECT_EQ(plan.main_loop, loop);
      EXPECT_TRUE(out.holds(counting)) << to_string(loop) << ", column-major " << column_major;
    }
  }
}

TEST(Gemm, AlignedOperandsOfEveryLayoutAndTypeGetTheFastestLoop) {
  for (int variant = 0; variant < 8; ++variant) {
    const auto plan =
        expect_exact(two_teams(), {.whole = {250, 270},
                                   .k = 330,
                                   .operands = variant < 4 ? bf16 : fp16,
                                   .result = std::array{bf16, fp16, fp32}.at(variant % 3),
                                   .a = {.column_major = (variant & 1) != 0, .line_multiple = 8},
                                   .b = {.column_major = (variant & 2) != 0, .line_multiple = 8}});
    EXPECT_EQ(plan.main_loop, main_loops().front());
  }
}

TEST(Gemm, RanksMayRunDifferentMainLoops) {
  for (const Fusion fusion : all_fusions) {
    const auto plan = expect_exact(two_teams(), {.fusion = fusion,
                                                 .whole = {256, 520},
                                                 .k = 8L * ranks(),
                                                 .result = fp32,
                                                 .b = {.column_major = true, .shift = rank() % 2}});
    EXPECT_EQ(plan.main_loop, rank() % 2 == 0 ? main_loops().front() : main_loops().back());
  }
}

TEST(Gemm, ManyTilesOnEveryKindOfBuffer) {
  for (const Fusion fusion : all_fusions) {
    for (const Home home : {Home::heap, Home::local, Home::mixed}) {
      expect_exact(home == Home::heap ? two_teams() : world(),
                   {.fusion = fusion, .whole = {768, 776}, .k = 72, .home = home});
    }
  }
}

TEST(Gemm, ProductsDeeperAndLargerThanAPanel) {
  for (const Fusion fusion : {Fusion::none, Fusion::gather_rows, Fusion::split_columns}) {
    expect_exact(world(), {.fusion = fusion, .whole = {9, 300}, .k = 1500, .result = fp32});
    expect_exact(world(), {.fusion = fusion, .whole = {2049L * ranks(), 5}, .k = 3});
    expect_exact(world(), {.fusion = fusion, .whole = {70, 4200}, .k = 2, .home = Home::mixed});
  }
}

TEST(Gemm, EmptyAndTinyExtents) {
  for (const Fusion fusion : all_fusions) {
    for (const auto& [m, n, k] : {std::array<Index, 3>{0, 5, 3}, {5, 0, 3}, {5, 7, 0}, {1, 1, 1}}) {
      expect_exact(world(), {.fusion = fusion,
                             .whole = {m, n},
                             .k = k,
                             .home = Home::mixed,
                             .vectors = {fp32, {}, {}, bf16}});
    }
  }
}

TEST(Gemm, AVectorOfStrideZeroRepeatsItsValue) {
  TestMatrix ones(world(), {8, 8}, bf16);
  TestMatrix scale(world(), {1, 1}, fp32);
  TestMatrix out(world(), {8, 8}, bf16, Home::heap);
  ones.fill([](Index, Index) { return 1; });
  scale.fill([](Index, Index) { return 0.25; });
  weft::gemm_all_reduce({.a = ones.view(),
                         .b = ones.view(),
                         .out = out.view(),
                         .row_scale = {scale.view().data, fp32, 8, 0}},
                        world());
  EXPECT_TRUE(out.holds([](Index, Index) { return 2 * ranks(); }));
}

Layout random_layout(Dice& dice, bool awkward) {
  Layout layout{.column_major = dice.one_in(2), .line_multiple = 32};
  if (!awkward) return layout;
  layout.line_multiple = 1;
  layout.padding = dice.between(0, 9);
  layout.step = dice.one_in(4) ? 3 : 1;
  layout.reversed = dice.one_in(4);
  layout.shift = dice.between(0, 9);
  return layout;
}

/// What ranks must agree on comes from `shared`, and all else from `own`.
GemmCase random_case(Dice& shared, Dice& own) {
  const auto extent = [&] { return shared.between(1, shared.pick<Index>({4, 40, 300, 600})); };
  GemmCase c{.fusion = all_fusions.at(shared.between(0, all_fusions.size() - 1)),
             .whole = {extent(), extent()},
             .k = shared.between(1, 150),
             .operands = own.pick({bf16, fp16}),
             .result = shared.pick({bf16, fp16, fp32}),
             .home = shared.pick({Home::heap, Home::local, Home::mixed}),
             .a = random_layout(own, own.one_in(5)),
             .b = random_layout(own, own.one_in(5)),
             .out = random_layout(own, own.one_in(2)),
             .vector_layout = {.step = own.between(1, 3), .shift = own.between(0, 3)}};
  if (is_supplied(c.fusion)) c.operands = shared.pick({bf16, fp16});
  c.out.column_major = own.one_in(8);
  for (auto& type : c.vectors) {
    if (shared.one_in(3)) type = own.pick({bf16, fp16, fp32});
  }
  if (shared.one_in(2)) c.tuning.store_tile = {shared.between(9, 128), shared.between(9, 256)};
  if (c.result == fp32) c.accumulate = own.one_in(3);
  if (shared.one_in(2)) c.tuning.packet_shots = shared.between(0, 2);
  if (shared.one_in(2)) c.tuning.staging_bytes = shared.between(4 << 10, 100 << 10);
  if (shared.one_in(2)) c.gathered = {c.home, random_layout(own, own.one_in(4))};
  if (own.one_in(2)) c.tuning.split = own.between(1, 3);
  return c;
}

TEST(Gemm, RandomShapesStridesTypesAndBuffers) {
  for (int seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    Dice shared(hash(seed, ranks()));
    Dice own(hash(seed, ranks(), rank()));
    expect_exact(seed % 2 == 0 ? world() : two_teams(), random_case(shared, own));
  }
}

}  // namespace
}  // namespace test
