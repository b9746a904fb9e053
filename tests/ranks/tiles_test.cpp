// The device API: tiles in registers, their reductions, collectives on them, and custom epilogues.

#include "tests/kernels/reduction_job.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/views.hpp"

namespace test {
namespace {

using weft::Axis;
using weft::Rect;
using weft::Shape;
using weft::Type;

template <class From, class To, int Rows, int Columns>
void expect_scaled(int seed) {
  SCOPED_TRACE(testing::Message() << seed << " with " << Rows << 'x' << Columns);
  weft::Communicator& comm = seed % 2 == 0 ? world() : two_teams();
  Dice dice(hash(seed, Rows));
  const Shape shape{dice.between(1, 150), dice.pick<Index>({128, dice.between(1, 200)})};
  TestMatrix from(comm, shape, weft::type_of<From>, Home::heap, random_layout(dice));
  TestMatrix to(comm, shape, weft::type_of<To>, Home::heap, random_layout(dice));
  TileJob<From, To, Rows, Columns> job{symmetric_view_of<From>(from, comm),
                                       symmetric_view_of<To>(to, comm),
                                       {},
                                       {shape.rows - dice.between(0, 9), dice.between(0, 300)},
                                       dice.pick({0, 0, 3, 8})};
  const int call = next_call();
  std::array<std::optional<TestMatrix>, 4> vectors;
  const auto element = [&](int which, Index i) {
    const double absent = which < 2 ? 1 : 0;
    return vectors.at(which) ? 5 + numbers_of(call, -1 - which, 4)(0, i) : absent;
  };
  for (int which = 0; which < 4; ++which) {
    if (dice.one_in(4)) continue;
    TestMatrix& vector = vectors.at(which).emplace(
        comm, Shape{1, which % 2 == 0 ? shape.rows : shape.columns},
        dice.pick({Type::bf16, Type::fp16, Type::fp32}), Home::local, random_layout(dice));
    vector.fill([&](Index, Index i) { return element(which, i); });
    job.vectors.at(which) = vector.vector();
  }
  from.fill(numbers_of(call, rank(), 15));
  launch(job, comm);
  const Values source = numbers_of(call, (rank() + 2 * ranks() - 2) % ranks(), 15);
  EXPECT_TRUE(to.holds([&](Index i, Index j) {
    const double scaled =
        source(i, j) * element(0, i) * element(1, j) + element(2, i) + element(3, j);
    return (job.kept.contains(i, j) ? scaled : -1) + static_cast<double>(i - j);
  }));
}

TEST(Tiles, RandomViewsAreLoadedScaledMaskedAndStored) {
  NEEDS_DIRECT_PATHS();
  for (int seed = 0; seed < 12; ++seed) {
    expect_scaled<weft::bf16, float, 32, 64>(seed);
    expect_scaled<float, weft::fp16, 7, 24>(seed);
    expect_scaled<weft::e4m3, double, 1, 8>(seed);
    expect_scaled<weft::fp16, weft::bf16, 33, 35>(seed);
  }
}

template <class Job>
void expect_reduced() {
  using T = Job::Value;
  for (const int offset : {-200, 0, 200}) {  // A zero that crept in would win a min or a max.
    const int call = next_call();
    std::vector<T> input(Job::elements);
    for (int i = 0; i < Job::elements; ++i)
      input[i] = static_cast<T>(offset + numbers_of(call, rank())(0, i));
    const std::vector<T> expected = Job::reference(input);
    const auto in = on_device(input, world());
    const auto results = on_device(std::vector<T>(expected.size()), world());
    launch(Job{in.data(), results.data()}, world(), {}, 1);
    EXPECT_TRUE(on_host(results, world()) == expected) << testing::PrintToString(Job::extents);
  }
}

TEST(Tiles, AnyDimensionsAreReducedBroadcastBackAndReducedAgain) {
  NEEDS_DIRECT_PATHS();
#define EXPECT_REDUCED(...) expect_reduced<__VA_ARGS__>()
  FOR_EACH_REDUCTION_JOB(EXPECT_REDUCED);
}

struct CollectiveCase {
  TileOp op;
  Shape whole;
  Shape tile;
  Axis axis = Axis::rows;
  int root = 0;
  Home home = Home::heap;
  Layout in{};
  Layout out{};
  bool in_place = false;  ///< Of an all-reduce.
};

template <class T>
void expect_collected(weft::Communicator& comm, const CollectiveCase& c) {
  const auto shard_of = [&](Axis axis, int owner) { return shard(c.whole, axis, owner, ranks()); };
  const bool reduces = c.op >= TileOp::reduce_scatter;
  const Axis joined = c.op == TileOp::all_to_all ? other(c.axis) : c.axis;
  const bool is_dealt = c.op == TileOp::all_to_all || c.op == TileOp::reduce_scatter;
  const Rect held = reduces ? all_of(c.whole) : shard_of(joined, rank());
  const Rect received = is_dealt ? shard_of(c.axis, rank()) : all_of(c.whole);
  TestMatrix apart(comm, held.shape(), weft::type_of<T>, Home::local, c.in);
  TestMatrix out(comm, received.shape(), weft::type_of<T>, c.home, c.out);
  TestMatrix& in = c.in_place && reduces && !is_dealt ? out : apart;
  const int call = next_call();
  const auto term = [&](int owner, Index i, Index j) {
    return numbers_of(call, reduces ? owner : 0)(i, j);
  };
  in.fill([&](Index i, Index j) { return term(rank(), held.row + i, held.column + j); });

  // Ranks need not agree on whether they pass a view of the heap as one.
  const bool is_symmetric = c.home == Home::heap && hash(call, rank()) % 8 != 0;
  skew(call);
  launch(CollectiveJob<T>{c.op, view_of<T>(in),
                          is_symmetric ? View<T>(symmetric_view_of<T>(out, comm)) : view_of<T>(out),
                          reduces ? c.whole : shard_of(joined, 0).shape(), c.tile, c.axis, c.root},
         comm);
  if (c.op == TileOp::gather && rank() != c.root) {
    EXPECT_TRUE(out.is_untouched());
    return;
  }
  EXPECT_TRUE(out.holds([&](Index i, Index j) {
    const auto own = [&](int owner) { return term(owner, received.row + i, received.column + j); };
    double total = own(0);
    for (int owner = 1; owner < ranks() && reduces; ++owner) {
      total = op_for<T> == weft::Op::max ? std::max(total, own(owner)) : total + own(owner);
    }
    return reduces && op_for<T> == weft::Op::average ? total / ranks() : total;
  }));
}

void expect_collected(int which_type, weft::Communicator& comm, const CollectiveCase& c) {
  SCOPED_TRACE(testing::Message() << "op " << static_cast<int>(c.op) << ", type " << which_type);
  const std::array runs{expect_collected<std::int8_t>, expect_collected<weft::bf16>,
                        expect_collected<float>, expect_collected<double>};
  runs.at(which_type)(comm, c);
}

TEST(TileCollectives, RandomShapesTilesStridesAndBuffers) {
  NEEDS_DIRECT_PATHS();
  for (int seed = 0; seed < 192; ++seed) {
    SCOPED_TRACE(seed);
    Dice shared(hash(seed, ranks()));
    Dice own(hash(seed, ranks(), rank()));
    const auto extent = [&](Index most) {
      return shared.pick<Index>({shared.between(0, 4), 128, shared.between(1, most), most});
    };
    const bool is_plain = shared.one_in(3);
    const auto layout = [&] { return is_plain ? Layout{} : random_layout(own); };
    expect_collected(seed / 6 % 4, shared.one_in(2) ? world() : two_teams(),
                     {.op = TileOp{seed % 6},
                      .whole = {extent(100), extent(192)},
                      .tile = random_tile(shared),
                      .axis = shared.pick({Axis::rows, Axis::columns}),
                      .root = static_cast<int>(shared.between(0, ranks() - 1)),
                      .home = shared.pick({Home::heap, Home::heap, Home::local}),
                      .in = layout(),
                      .out = layout(),
                      .in_place = own.one_in(2)});
  }
}

TEST(TileCollectives, ATileMayBeLargerThanTheSlots) {
  NEEDS_DIRECT_PATHS();
  for (int i = 0; i < 12; ++i) {
    const Shape whole = i < 6 ? Shape{2, 40'001} : Shape{1500, 64};
    expect_collected(3, world(),
                     {.op = TileOp{i % 6},
                      .whole = whole,
                      .tile = whole,
                      .home = i % 6 < 3 || i == 5 ? Home::local : Home::heap});
  }
}

TEST(CustomEpilogue, PlugsIntoEveryFusedOperationAndMainLoop) {
  for (const weft::MainLoop loop : main_loops()) {
    for (const Fusion fusion : all_fusions) {
      for (const Index m : {3, 333}) {
        expect_exact(world(), {.fusion = fusion,
                               .whole = {m, 88L * ranks()},
                               .k = 24L * ranks(),
                               .result = m == 3 ? Type::fp32 : Type::bf16,
                               .vectors = {Type::bf16, {}, {}, Type::fp32},
                               .tuning = {.main_loop = loop},
                               .custom = true});
      }
    }
  }
}

TEST(CustomEpilogue, KnowsItsPlaceInAnyTileAndAnyLaunch) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(hash(seed, ranks()));
    GemmCase c{.fusion = all_fusions.at(seed % all_fusions.size()),
               .whole = {dice.between(1, 400), dice.pick<Index>({512, dice.between(1, 600)})},
               .k = dice.pick<Index>({8, 128}) * ranks(),
               .result = dice.pick({Type::bf16, Type::fp16, Type::fp32}),
               .custom = true};
    // Tiles of 72 to 120 rows are multiplied transposed.
    c.tuning.store_tile = {dice.pick({64, 72, 96, 120, 128}), dice.pick({48, 128, 256, 256})};
    if (dice.one_in(4)) c.tuning.split = 2;
    if (dice.one_in(2)) c.tuning.staging_bytes = Index{256 << 10};
    if (!reduces(c.fusion) && dice.one_in(4)) {
      c.activation = weft::Activation::swiglu;
      c.vectors = {Type::fp32, Type::fp32, {}, {}};
      c.tuning.store_tile->columns = 128;
    }
    expect_exact(seed % 2 == 0 ? world() : two_teams(), c);
  }
}

}  // namespace
}  // namespace test
