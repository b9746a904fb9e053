// What a whole layer needs beyond the plain products: supplied operands, heads, epilogues, and the
// paths for few rows.

#include <list>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/plain_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using enum weft::Type;
using weft::Activation;
using weft::MainLoop;
using Gathered = GemmCase::Gathered;

bool has_wgmma() { return main_loops().front() == MainLoop::wgmma; }

TEST(Layer, RowsFewerThanRanksOrNotDivisibleByThem) {
  for (const Fusion fusion : all_fusions) {
    for (const Index m : {1, ranks() - 1, ranks() + 1, 77, 333}) {
      const auto plan = expect_exact(world(), {.fusion = fusion,
                                               .whole = {m, 40L * ranks()},
                                               .k = 24L * ranks(),
                                               .home = Home::mixed,
                                               .vectors = {bf16, {}, fp32, {}}});
      if (m > Index{ranks()} * ranks()) {
        EXPECT_EQ(plan.main_loop, main_loops().front());
      }
    }
  }
}

TEST(Layer, EveryWidthAndHeightOfTile) {
  for (const Index rows : {8, 64, 72, 128}) {
    for (const Index columns : {64, 128, 192, 256}) {
      for (int variant = 0; variant < 4; ++variant) {
        expect_exact(two_teams(),
                     {.whole = {rows * (1 + variant % 2), 400},
                      .k = 900,
                      .operands = (variant + columns / 64) % 2 == 0 ? bf16 : fp16,
                      .result = std::array{bf16, fp16, fp32}.at((variant + rows) % 3),
                      .a = {.column_major = variant >= 2, .line_multiple = 8},
                      .b = {.column_major = (variant + rows / 8) % 2 == 0, .line_multiple = 8},
                      .tuning = {.main_loop = main_loops().front(),
                                 .store_tile = weft::Shape{rows, columns}}});
      }
    }
  }
}

TEST(Layer, BlocksShareK) {
  if (!has_wgmma()) GTEST_SKIP() << "needs a Hopper GPU";
  for (const Fusion fusion : all_fusions) {
    for (const auto& [m, split] : {std::pair(3, 8), {40, 3}, {120, 2}}) {
      const auto plan = expect_exact(
          world(), {.fusion = fusion,
                    .whole = {Index{m} * (reduces(fusion) ? 1 : ranks()), 24L * ranks()},
                    .k = 520L * ranks(),
                    .result = fp32,
                    .vectors = {std::nullopt, fp32, {}, bf16},
                    .tuning = {.split = split, .store_tile = weft::Shape{128, 192}}});
      if (reduces(fusion)) {
        EXPECT_EQ(plan.split, split);
      }
    }
  }
}

TEST(Layer, EachBlockAddsUpAPieceOfTheTile) {
  if (!has_wgmma()) GTEST_SKIP() << "needs a Hopper GPU";
  int variant = 0;
  for (const weft::Shape tile : {weft::Shape{24, 48}, {72, 256}, {104, 256}, {128, 96}}) {
    for (const int split : {2, 3, 5}) {
      for (const Activation activation : {Activation::none, Activation::swiglu}) {
        if (activation == Activation::swiglu && tile.columns > 128) continue;
        ++variant;
        expect_exact(world(), {.whole = {tile.rows + 5, tile.columns + 24},
                               .k = 400,
                               .result = variant % 3 == 0 ? fp32 : bf16,
                               .out = {.shift = variant % 5 / 4},
                               .vectors = {std::nullopt, fp32, bf16, {}},
                               .activation = activation,
                               .tuning = {.split = split, .store_tile = tile}});
      }
    }
  }
}

TEST(Layer, ClustersOfTeamsShareTheirLoads) {
  if (!has_wgmma()) GTEST_SKIP() << "needs a Hopper GPU";
  Index most_sharers = 1;
  int variant = 0;
  for (const Fusion fusion : all_fusions) {
    for (const Index m : {56, 136, 250}) {
      ++variant;
      const auto plan =
          expect_exact(world(), {.fusion = fusion,
                                 .whole = {m, 2900 / ranks() / 8 * 8 + variant % 3},
                                 .k = 328,
                                 .a = {.column_major = variant % 4 == 1, .line_multiple = 8},
                                 .b = {.column_major = variant % 5 != 2, .line_multiple = 8},
                                 .tuning = {.split = 1 + variant % 2}});
      most_sharers = std::max(most_sharers, plan.sharers.elements());
    }
  }
  EXPECT_TRUE(most_sharers > 2 || ranks() > 3);
}

TEST(Layer, ReductionsInEveryProtocol) {
  NEEDS_PEERS();
  for (const Fusion fusion : {Fusion::all_reduce, Fusion::reduce_scatter}) {
    for (const int shots : {0, 1, 2}) {
      for (int variant = 0; variant < 6; ++variant) {
        const auto plan =
            expect_exact(variant % 2 == 0 ? world() : two_teams(),
                         {.fusion = fusion,
                          .whole = {1 + 7 * variant, 301},
                          .k = 8L * ranks(),
                          .result = std::array{bf16, fp16, fp32}.at(variant % 3),
                          .home = Home::mixed,
                          .out = {.column_major = variant == 3, .shift = variant / 2},
                          .accumulate = variant == 5,
                          .tuning = {.store_tile = weft::Shape{8, 72}, .packet_shots = shots}});
        const int most = fusion == Fusion::all_reduce ? 2 : 1;
        EXPECT_EQ(plan.packet_shots, on_one_host() ? std::min(shots, most) : 0);
      }
    }
  }
}

TEST(Layer, TilesOfEveryWidthFollowEachOtherThroughALongK) {
  int variant = 0;
  for (const Index width : {16, 48, 96, 160, 224, 256}) {
    for (const Fusion fusion : {Fusion::all_reduce, Fusion::a_gather_rows}) {
      ++variant;
      expect_exact(two_teams(), {.fusion = fusion,
                                 .whole = {variant % 4 < 2 ? 300 : 130, 2 * width - 8},
                                 .k = reduces(fusion) ? 2700L * ranks() : 1700,
                                 .result = fp32,
                                 .b = {.column_major = variant % 3 != 0, .line_multiple = 8},
                                 .tuning = {.store_tile = weft::Shape{128, width}}});
    }
  }
}

TEST(Layer, TilesOfEveryHeightTakeEveryEpilogue) {
  for (Index height = 65; height <= 128; height += 7) {
    const auto vector = [&](weft::Type type) {
      return height % 2 == 0 ? std::optional(type) : std::nullopt;
    };
    const bool sums = height % 3 == 0;
    expect_exact(two_teams(),
                 {.fusion = sums ? Fusion::reduce_scatter : Fusion::none,
                  .whole = {3 * height - 5, 500},
                  .k = 72L * (sums ? ranks() : 1),
                  .operands = height % 4 < 2 ? bf16 : fp16,
                  .result = height % 5 < 2 ? fp16 : bf16,
                  .b = {.column_major = height % 8 < 4, .line_multiple = 8},
                  .vectors = {vector(fp32), vector(bf16), vector(fp16), vector(fp32)},
                  .activation = height == 100 ? weft::Activation::gelu : weft::Activation::none,
                  .tuning = {.store_tile = weft::Shape{height, 256}}});
  }
}

TEST(Layer, OneRowOfManyTiles) {
  for (const Fusion fusion : {Fusion::none, Fusion::reduce_scatter, Fusion::a_gather_rows}) {
    for (const Index rows : {41, 64, 100}) {
      expect_exact(
          two_teams(),
          {.fusion = fusion,
           .whole = {rows, 380},
           .k = 400L * ranks(),
           .a = {.column_major = rows == 64, .line_multiple = 8},
           .tuning = {.store_tile = weft::Shape{std::min<Index>(rows + ranks(), 128), 96}}});
    }
  }
}

TEST(Layer, ASmallOperandIsSuppliedInEitherProtocol) {
  for (const Fusion fusion : supplied_fusions) {
    for (const int shots : {0, 1}) {
      for (const auto& gathered : {std::optional<Gathered>{},
                                   {{Home::mixed, {.padding = 3, .shift = 1}}},
                                   {{Home::local, {.column_major = true}}}}) {
        const auto plan = expect_exact(two_teams(), {.fusion = fusion,
                                                     .whole = {ranks() + 2, 40},
                                                     .k = 301,
                                                     .a = {.column_major = rank() % 2 == 1},
                                                     .gathered = gathered,
                                                     .tuning = {.packet_shots = shots}});
        EXPECT_EQ(plan.packet_shots, on_one_host() ? shots : 0);
      }
    }
  }
}

TEST(Layer, AReduceScatterTakesAColumnMajorAAtFullSpeed) {
  const auto plan = expect_exact(
      two_teams(), {.fusion = Fusion::reduce_scatter,
                    .whole = {88L * ranks(), 300},
                    .k = 136L * ranks(),
                    .a = {.column_major = true},
                    .tuning = {.store_tile = weft::Shape{128L / ranks() / 8 * 8 * ranks(), 256}}});
  EXPECT_EQ(plan.main_loop, main_loops().front());
}

TEST(Layer, TheGatheredOperandIsReturnedInAnyBuffer) {
  for (const Fusion fusion : supplied_fusions) {
    const bool gathers = fusion <= Fusion::a_gather_columns;
    for (const Gathered& gathered :
         {Gathered{},
          {Home::local},
          {Home::mixed, {.padding = 3, .shift = 1}},
          {Home::mixed, {.column_major = true, .line_multiple = 8}, gathers},
          {Home::heap, {.line_multiple = 8}, gathers}}) {
      expect_exact(two_teams(),
                   {.fusion = fusion, .whole = {700, 100}, .k = 200, .gathered = gathered});
    }
  }
}

TEST(Layer, AnOperandLargerThanTheStagingMemoryTakesSeveralLaunches) {
  for (const Fusion fusion : supplied_fusions) {
    for (const Index bytes : {9 << 10, 100 << 10}) {
      const auto plan = expect_exact(world(), {.fusion = fusion,
                                               .whole = {130L * ranks() + 1, 50},
                                               .k = 510,
                                               .a = {.column_major = rank() % 2 == 1},
                                               .vectors = {fp32, {}, bf16, {}},
                                               .tuning = {.staging_bytes = bytes}});
      EXPECT_GT(plan.launches, 1);
    }
  }
}

TEST(Layer, ManyStagesOnManyChannels) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 5});
  for (const Fusion fusion : supplied_fusions) {
    for (const auto& gathered : {std::optional<Gathered>{}, {{Home::heap}}, {{Home::mixed}}}) {
      expect_exact(comm, {.fusion = fusion,
                          .whole = {1100, 9},
                          .k = 1000,
                          .gathered = gathered,
                          .tuning = {.staging_bytes = 3 << 20}});
    }
  }
}

TEST(Layer, BorrowedSlotsAreFreeBeforeTheNextCallFillsThem) {
  std::list<GemmCall> products;
  std::list<PlainCall> sums;
  for (int i = 0; i < 8; ++i) {
    // Rank 0 has much to multiply, while the others could run ahead.
    products.emplace_back(
        world(), GemmCase{.fusion = i % 2 == 0 ? Fusion::a_split_rows : Fusion::a_gather_rows,
                          .whole = {1, 3000},
                          .k = 300});
    sums.emplace_back(
        world(), PlainCase{.count = 50'000, .send_home = Home::local, .recv_home = Home::local});
  }
  auto sum = sums.begin();
  for (GemmCall& product : products) {
    product.enqueue();
    (sum++)->enqueue();
  }
  for (GemmCall& product : products) EXPECT_TRUE(product.is_exact());
  for (PlainCall& each : sums) EXPECT_TRUE(each.is_exact());
}

TEST(Layer, FlagsOfOtherSizesAndOperationsDoNoHarm) {
  std::list<GemmCall> calls;
  for (const Index m : {500, 2, 500}) {
    for (const Fusion fusion : all_fusions) {
      calls.emplace_back(
          world(), GemmCase{.fusion = fusion, .whole = {m, 264}, .k = 64, .home = Home::mixed});
    }
  }
  for (GemmCall& call : calls) {
    skew(next_call());
    call.enqueue();
  }
  for (GemmCall& call : calls) EXPECT_TRUE(call.is_exact());
}

TEST(Layer, HeadsArePackedForGroupedQueryAttention) {
  for (const Index key_value : {1, ranks(), 2 * ranks()}) {
    for (const Home home : {Home::heap, Home::mixed}) {
      const weft::Heads heads{4L * ranks(), key_value, home == Home::heap ? 32 : 13};
      expect_exact(two_teams(), {.fusion = Fusion::heads,
                                 .whole = {301, (heads.query + 2 * key_value) * heads.size},
                                 .k = 16,
                                 .home = home,
                                 .vectors = {std::nullopt, {}, {}, bf16},
                                 .heads = heads});
    }
  }
}

TEST(Layer, Activations) {
  for (const Activation activation :
       {Activation::gelu, Activation::gelu_tanh, Activation::silu, Activation::swiglu}) {
    for (const MainLoop loop : main_loops()) {
      for (const Fusion fusion : {Fusion::none, Fusion::a_gather_rows, Fusion::split_columns}) {
        expect_exact(two_teams(),
                     {.fusion = fusion,
                      .whole = {250, fusion == Fusion::none ? 328 : 40L * ranks()},
                      .k = 72,
                      .result = fusion == Fusion::split_columns ? bf16 : fp32,
                      .b = {.column_major = fusion != Fusion::none, .line_multiple = 8},
                      .vectors = {fp32, bf16, fp16, fp32},
                      .activation = activation,
                      .tuning = {.main_loop = loop}});
      }
    }
  }
}

TEST(Layer, EveryOperationAccumulates) {
  for (const Fusion fusion : all_fusions) {
    for (const Layout& out : {Layout{}, {.shift = 1}, {.column_major = true}}) {
      expect_exact(world(), {.fusion = fusion,
                             .whole = {150, 272},
                             .k = 40,
                             .result = fp32,
                             .a = {.column_major = true, .line_multiple = 8},
                             .out = out,
                             .accumulate = true});
    }
  }
}

TEST(Layer, CallsThatDisagreeAreCaught) {
  NEEDS_PEERS();
  const GemmCase gather{
      .fusion = Fusion::a_gather_rows, .whole = {1536, 30}, .k = 64, .home = Home::local};
  const GemmCase scatter{
      .fusion = Fusion::reduce_scatter, .whole = {4, 30}, .k = 64, .home = Home::local};
  std::vector<std::pair<GemmCase, GemmCase>> pairs{
      {gather, gather}, {gather, gather}, {scatter, scatter}};
  pairs[0].first.gathered = Gathered{Home::local};
  pairs[1].first.tuning.staging_bytes = 64 << 10;
  pairs[1].second.tuning.staging_bytes = 48 << 10;
  pairs[2].first.whole.rows = 0;
  for (const auto& [odd, usual] : pairs) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
    std::array calls{GemmCall(comm, odd), GemmCall(comm, usual)};
    // Across hosts, a rank that has heard only from its like learns of it in its next call.
    EXPECT_TRUE(
        fails(weft::ErrorCode::mismatch, {on_one_host() ? "gemm" : "", "another call"}, [&] {
          calls.at(rank() == 0 ? 0 : 1).enqueue();
          weft::barrier(comm);
          comm.synchronize();
        }));
    weft::barrier(world());
    world().synchronize();
  }
}

}  // namespace
}  // namespace test
