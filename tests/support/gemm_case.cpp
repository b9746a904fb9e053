#include "tests/support/gemm_case.hpp"

#include <numeric>

#include "tests/support/world.hpp"

namespace test {

namespace {

using weft::Axis;
using weft::Rect;

/// The whole problem, which every rank can work out by itself.
class Reference {
 public:
  Reference(const GemmCase& c, int call)
      : case_(c), call_(call), a_(draw(0, c.whole.rows)), b_(draw(1, c.whole.columns)) {}

  [[nodiscard]] double a(Index row, Index k) const { return a_[row * case_.k + k]; }
  [[nodiscard]] double b(Index k, Index column) const { return b_[column * case_.k + k]; }

  /// Scales are positive, so that no result is a negative zero.
  [[nodiscard]] double vector(int which, int owner, Index index) const {
    const bool scale = which < 2;
    if (!case_.vectors.at(which)) return scale ? 1 : 0;
    const int value = small_integer(hash(call_, which, owner, index), scale ? 1 : 9);
    return scale ? 1 + value / 2.0 : value;
  }

  /// Partial products are rounded to the output's type, and their sum is rounded once more.
  [[nodiscard]] double result(Index row, Index column) const {
    const int shards = case_.fusion == Fusion::all_reduce ? ranks() : 1;
    double total = 0;
    for (int shard = 0; shard < shards; ++shard) {
      const auto [first, count] = weft::shard(case_.k, shard, shards);
      const auto a = a_.begin() + row * case_.k + first;
      const double dot = std::inner_product(a, a + count, b_.begin() + column * case_.k + first, 0);
      const double bias = shard == 0 ? vector(2, 0, row) + vector(3, 0, column) : 0;
      total +=
          round_to(case_.result, dot * vector(0, shard, row) * vector(1, shard, column) + bias);
    }
    return total;
  }

 private:
  [[nodiscard]] std::vector<std::int16_t> draw(int operand, Index lines) const {
    std::vector<std::int16_t> values(lines * case_.k);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<std::int16_t>(small_integer(hash(call_, operand, i), 3));
    }
    return values;
  }

  const GemmCase& case_;
  int call_;
  std::vector<std::int16_t> a_, b_;
};

/// The parts of the whole that this rank computes and receives.
std::pair<Rect, Rect> parts_of(const GemmCase& c) {
  const Rect all = all_of(c.whole);
  const Rect rows = shard(c.whole, Axis::rows, rank(), ranks());
  const Rect columns = shard(c.whole, Axis::columns, rank(), ranks());
  switch (c.fusion) {
    case Fusion::gather_rows: return {rows, all};
    case Fusion::gather_columns: return {columns, all};
    case Fusion::split_rows: return {columns, rows};
    case Fusion::split_columns: return {rows, columns};
    default: return {all, all};
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const GemmCase& c) {
  const weft::Shape tile = c.tuning.store_tile.value_or(weft::Shape{});
  return out << "fusion " << static_cast<int>(c.fusion) << ", " << c.whole.rows << 'x'
             << c.whole.columns << 'x' << c.k << ' ' << to_string(c.operands) << " to "
             << to_string(c.result) << ", home " << static_cast<int>(c.home) << ", column-major "
             << c.a.column_major << c.b.column_major << c.out.column_major << ", store tile "
             << tile.rows << 'x' << tile.columns;
}

weft::GemmPlan run(Fusion fusion, const weft::Gemm& gemm, weft::Communicator& comm,
                   weft::Stream stream) {
  switch (fusion) {
    case Fusion::all_reduce: return gemm_all_reduce(gemm, comm, stream);
    case Fusion::gather_rows: return gemm_all_gather(gemm, Axis::rows, comm, stream);
    case Fusion::gather_columns: return gemm_all_gather(gemm, Axis::columns, comm, stream);
    case Fusion::split_rows: return gemm_all_to_all(gemm, Axis::rows, comm, stream);
    case Fusion::split_columns: return gemm_all_to_all(gemm, Axis::columns, comm, stream);
    default: return weft::gemm(gemm, comm, stream);
  }
}

weft::GemmPlan expect_exact(weft::Communicator& comm, const GemmCase& c) {
  const int call = next_call();
  const Reference reference(c, call);
  const Rect product = parts_of(c).first;
  const Rect received = parts_of(c).second;
  const bool reduces = c.fusion == Fusion::all_reduce;
  const weft::Range k = reduces ? weft::shard(c.k, rank(), ranks()) : weft::Range{0, c.k};

  TestMatrix a(comm, {product.rows, k.count}, c.operands, Home::local, c.a);
  TestMatrix b(comm, {k.count, product.columns}, c.operands, Home::local, c.b);
  TestMatrix out(comm, received.shape(), c.result, c.home, c.out);
  a.fill([&](Index i, Index j) { return reference.a(product.row + i, k.first + j); });
  b.fill([&](Index i, Index j) { return reference.b(k.first + i, product.column + j); });

  weft::Gemm gemm{.a = a.view(), .b = b.view(), .out = out.view(), .tuning = c.tuning};
  const std::array views{&gemm.row_scale, &gemm.column_scale, &gemm.row_bias, &gemm.column_bias};
  std::vector<TestMatrix> vectors;
  for (int which = 0; which < 4; ++which) {
    const std::optional<weft::Type> type = c.vectors.at(which);
    if (!type) continue;
    const bool of_rows = which % 2 == 0;
    TestMatrix& vector =
        vectors.emplace_back(comm, weft::Shape{1, of_rows ? product.rows : product.columns}, *type,
                             Home::local, c.vector_layout);
    vector.fill([&](Index, Index i) {
      return reference.vector(which, reduces ? rank() : 0,
                              (of_rows ? product.row : product.column) + i);
    });
    *views.at(which) = vector.vector();
  }

  skew(call);
  const weft::GemmPlan plan = run(c.fusion, gemm, comm);
  EXPECT_TRUE(out.holds([&](Index i, Index j) {
    return reference.result(received.row + i, received.column + j);
  })) << c
      << "; " << to_string(plan);
  return plan;
}

std::vector<weft::MainLoop> main_loops() {
  using enum weft::MainLoop;
  if (!on_gpu()) return {blas};
  const weft::DeviceInfo& gpu = world().device();
  if (gpu.backend == weft::Backend::cuda && gpu.architecture == 90) return {wgmma, portable};
  return {portable};
}

}  // namespace test
