#include <cmath>
#include <vector>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using enum weft::Type;
using weft::Shape;

enum class Sum { absent, apart, in_residual };

struct NormCase {
  Shape shape;
  weft::Type type = bf16;
  bool multiplies = true;
  bool in_place = false;  ///< Of the plain all-reduce.
  bool has_residual = true;
  Sum sum = Sum::in_residual;
  Home home = Home::heap;
  Layout layout{};
  weft::GemmTuning tuning{};
};

/// Each rank's term is a product of rank one, so that both forms can take it.
class NormReference {
 public:
  static constexpr float epsilon = 0.5;

  explicit NormReference(const NormCase& c) : case_(c), factors_(c.shape.rows) {
    for (Index row = 0; row < c.shape.rows; ++row) {
      double squares = 0;
      for (Index column = 0; column < c.shape.columns; ++column)
        squares += std::pow(sum(row, column), 2);
      factors_[row] = 1 / std::sqrt(squares / static_cast<double>(c.shape.columns) + epsilon);
    }
  }

  [[nodiscard]] double left(int owner, Index row) const { return draw(0, owner, row, 4); }
  [[nodiscard]] double right(int owner, Index column) const { return draw(1, owner, column, 4); }
  [[nodiscard]] double weight(Index column) const { return draw(2, 0, column, 9) / 4; }
  [[nodiscard]] double residual(Index row, Index column) const {
    return draw(3, row, column, 99) / 8;
  }

  [[nodiscard]] double sum(Index row, Index column) const {
    double total = 0;
    for (int owner = 0; owner < ranks(); ++owner) total += left(owner, row) * right(owner, column);
    return round_to(case_.type, total + (case_.has_residual ? residual(row, column) : 0));
  }

  [[nodiscard]] double out(Index row, Index column) const {
    return sum(row, column) * factors_[row] * weight(column);
  }

 private:
  [[nodiscard]] double draw(int which, Index i, Index j, int limit) const {
    return small_integer(hash(call_, which, i, j), limit);
  }

  const NormCase& case_;
  int call_ = next_call();
  std::vector<double> factors_;
};

void expect_same_on_all_ranks(const TestMatrix& matrix) {
  const Values values = matrix.values();
  std::uint64_t own = 0;
  for (Index row = 0; row < matrix.view().rows; ++row) {
    for (Index column = 0; column < matrix.view().columns; ++column) {
      own = hash(own, std::bit_cast<std::uint64_t>(values(row, column)));
    }
  }
  std::uint64_t first = own;
  MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  EXPECT_EQ(own, first);
}

void expect_normalised(weft::Communicator& comm, const NormCase& c) {
  const NormReference reference(c);
  const Layout operand{.line_multiple = 8};
  TestMatrix a(comm, {c.shape.rows, 1}, bf16, Home::local, operand);
  TestMatrix b(comm, {1, c.shape.columns}, bf16, Home::local, operand);
  TestMatrix weight(comm, {1, c.shape.columns}, c.type, Home::local, c.layout);
  TestMatrix out(comm, c.shape, c.type, c.home, c.layout);
  TestMatrix send(comm, c.shape, c.type, Home::local, c.layout);
  TestMatrix residual(comm, c.shape, c.type, Home::local, c.layout);
  TestMatrix apart(comm, c.shape, c.type, Home::local, c.layout);
  TestMatrix& terms = c.in_place ? out : send;
  TestMatrix& sum = c.sum == Sum::apart ? apart : residual;
  a.fill([&](Index row, Index) { return reference.left(rank(), row); });
  b.fill([&](Index, Index column) { return reference.right(rank(), column); });
  terms.fill([&](Index i, Index j) {
    return reference.left(rank(), i) * reference.right(rank(), j) + 0.0;
  });
  weight.fill([&](Index, Index column) { return reference.weight(column); });
  residual.fill([&](Index i, Index j) { return reference.residual(i, j); });

  const weft::RmsNorm norm{c.has_residual ? residual.view() : weft::Matrix{},
                           c.sum != Sum::absent ? sum.view() : weft::Matrix{}, weight.vector(),
                           NormReference::epsilon};
  skew(next_call());
  if (c.multiplies) {
    weft::gemm_all_reduce({.a = a.view(), .b = b.view(), .out = out.view(), .tuning = c.tuning},
                          norm, comm);
  } else {
    weft::all_reduce(terms.view(), out.view(), norm, comm);
  }
  EXPECT_TRUE(out.holds_nearly([&](Index i, Index j) { return reference.out(i, j); }));
  EXPECT_TRUE(sum.holds([&](Index i, Index j) {
    return c.sum == Sum::absent ? reference.residual(i, j) : reference.sum(i, j);
  }));
  expect_same_on_all_ranks(out);
}

TEST(Norm, DecodingSizes) {
  for (const bool multiplies : {true, false}) {
    for (const Shape shape : {Shape{1, 4096}, {16, 8192}, {150, 520}, {0, 8}, {3, 0}}) {
      expect_normalised(world(), {.shape = shape, .multiplies = multiplies});
    }
  }
}

TEST(Norm, RanksThatRunDifferentMainLoopsGetTheSameBits) {
  const weft::MainLoop loop = rank() % 2 == 0 ? main_loops().front() : main_loops().back();
  expect_normalised(world(), {.shape = {9, 5000}, .type = fp32, .tuning = {.main_loop = loop}});
}

TEST(Norm, RandomShapesStridesTypesAndBuffers) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice shared(hash(seed, ranks()));
    Dice own(hash(seed, ranks(), rank()));
    NormCase c{.shape = {shared.between(1, shared.pick({4, 140})), shared.between(1, 700)},
               .type = shared.pick({bf16, fp16, fp32}),
               .multiplies = shared.one_in(2),
               .in_place = own.one_in(2),
               .has_residual = !shared.one_in(4),
               .sum = own.pick({Sum::absent, Sum::apart, Sum::in_residual}),
               .home = shared.pick({Home::heap, Home::local, Home::mixed})};
    if (own.one_in(2)) c.layout = {.padding = own.between(0, 9), .shift = own.between(0, 9)};
    expect_normalised(seed % 2 == 0 ? world() : two_teams(), c);
  }
}

TEST(Norm, BadArgumentsAreNamed) {
  const auto memory = world().allocate_local<weft::bf16>(400);
  const auto at = [&](Index first) { return weft::matrix(memory.data() + first, 4, 8); };
  const auto refuses_norm = [&](std::string_view phrase,
                                const std::function<void(weft::RmsNorm&)>& spoil) {
    weft::RmsNorm norm{at(100), at(100), weft::vector(memory.data() + 200, 8)};
    spoil(norm);
    return refuses(phrase, [&] { weft::all_reduce(at(0), at(0), norm, world()); });
  };
  EXPECT_TRUE(refuses_norm("weight is 1x7", [](auto& norm) { norm.weight.size = 7; }));
  EXPECT_TRUE(refuses_norm("weight is null", [](auto& norm) { norm.weight.data = nullptr; }));
  EXPECT_TRUE(refuses_norm("residual is fp16", [](auto& norm) { norm.residual.type = fp16; }));
  EXPECT_TRUE(refuses_norm("recv overlaps residual", [&](auto& norm) { norm.residual = at(0); }));
  EXPECT_TRUE(refuses_norm("sum overlaps residual", [&](auto& norm) { norm.sum = at(108); }));
  EXPECT_TRUE(refuses_norm("sum needs contiguous", [](auto& norm) { norm.sum.column_stride = 4; }));
  EXPECT_TRUE(refuses_norm("epsilon is -1", [](auto& norm) { norm.epsilon = -1; }));
}

}  // namespace
}  // namespace test
