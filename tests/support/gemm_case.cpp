#include "tests/support/gemm_case.hpp"

#include <algorithm>

#include "bench/kernels.hpp"
#include "tests/support/gemm_reference.hpp"
#include "tests/support/world.hpp"

namespace test {

namespace {

using weft::Axis;
using weft::Rect;

Index halves(const GemmCase& c) { return c.activation == weft::Activation::swiglu ? 2 : 1; }

Index own_heads(Index heads) { return std::max<Index>(heads / ranks(), 1); }

}  // namespace

std::ostream& operator<<(std::ostream& out, const GemmCase& c) {
  const weft::Shape tile = c.tuning.store_tile.value_or(weft::Shape{});
  return out << "fusion " << static_cast<int>(c.fusion) << ", " << c.whole.rows << 'x'
             << c.whole.columns << 'x' << c.k << ' ' << to_string(c.operands) << " to "
             << to_string(c.result) << ", home " << static_cast<int>(c.home) << ", column-major "
             << c.a.column_major << c.b.column_major << c.out.column_major << ", activation "
             << static_cast<int>(c.activation) << ", accumulate " << c.accumulate << ", gathered "
             << c.gathered.has_value() << ", store tile " << tile.rows << 'x' << tile.columns;
}

weft::GemmPlan run(Fusion fusion, const weft::Gemm& gemm, weft::Communicator& comm,
                   weft::Stream stream, const weft::Matrix* gathered) {
  const auto gather = [&](Axis axis) {
    return gathered != nullptr ? all_gather_gemm(gemm, axis, *gathered, comm, stream)
                               : all_gather_gemm(gemm, axis, comm, stream);
  };
  const auto split = [&](Axis axis) {
    return gathered != nullptr ? all_to_all_gemm(gemm, axis, *gathered, comm, stream)
                               : all_to_all_gemm(gemm, axis, comm, stream);
  };
  switch (fusion) {
    case Fusion::all_reduce: return gemm_all_reduce(gemm, comm, stream);
    case Fusion::reduce_scatter: return gemm_reduce_scatter(gemm, comm, stream);
    case Fusion::gather_rows: return gemm_all_gather(gemm, Axis::rows, comm, stream);
    case Fusion::gather_columns: return gemm_all_gather(gemm, Axis::columns, comm, stream);
    case Fusion::split_rows: return gemm_all_to_all(gemm, Axis::rows, comm, stream);
    case Fusion::split_columns: return gemm_all_to_all(gemm, Axis::columns, comm, stream);
    case Fusion::a_gather_rows: return gather(Axis::rows);
    case Fusion::a_gather_columns: return gather(Axis::columns);
    case Fusion::a_split_rows: return split(Axis::rows);
    case Fusion::a_split_columns: return split(Axis::columns);
    default: return weft::gemm(gemm, comm, stream);
  }
}

GemmCall::Parts GemmCall::parts_of(const GemmCase& c) {
  const auto mine = [](weft::Shape whole, Axis axis) {
    return shard(whole, axis, rank(), ranks());
  };
  const Rect all = all_of(c.whole);
  const Rect rows = mine(c.whole, Axis::rows);
  const Rect columns = mine(c.whole, Axis::columns);
  const Rect a = weft::all_of({c.whole.rows, c.k});
  const Rect a_rows = mine(a.shape(), Axis::rows);
  const Rect a_columns = mine(a.shape(), Axis::columns);
  const Index head_columns =
      (own_heads(c.heads.query) + 2 * own_heads(c.heads.key_value)) * c.heads.size;
  switch (c.fusion) {
    case Fusion::all_reduce: return {all, a_columns, a_columns, all};
    case Fusion::reduce_scatter: return {all, a_columns, a_columns, rows};
    case Fusion::gather_rows: return {rows, a_rows, a_rows, all};
    case Fusion::gather_columns: return {columns, a, a, all};
    case Fusion::split_rows: return {columns, a, a, rows};
    case Fusion::split_columns: return {rows, a_rows, a_rows, columns};
    case Fusion::a_gather_rows: return {columns, a, a_rows, columns};
    case Fusion::a_gather_columns: return {columns, a, a_columns, columns};
    case Fusion::a_split_rows: return {rows, a_rows, a_columns, rows};
    case Fusion::a_split_columns: return {all, a_columns, a_rows, all};
    case Fusion::heads: return {rows, a_rows, a_rows, weft::all_of({c.whole.rows, head_columns})};
    default: return {all, a, a, all};
  }
}

GemmCall::GemmCall(weft::Communicator& comm, const GemmCase& c)
    : comm_(comm),
      case_(c),
      parts_(parts_of(c)),
      a_(comm, parts_.held.shape(), c.operands, Home::local, c.a),
      b_(comm, {parts_.multiplied.columns, halves(c) * parts_.product.columns}, c.operands,
         Home::local, c.b),
      out_(comm, parts_.received.shape(), c.result, c.home, c.out) {
  if (c.gathered && is_supplied(c.fusion)) {
    gathered_.emplace(comm, parts_.multiplied.shape(), c.operands, c.gathered->home,
                      c.gathered->layout);
  }
  for (int which = 0; which < 4; ++which) {
    const Index size = which % 2 == 0 ? parts_.product.rows : b_.view().columns;
    if (const auto type = c.vectors.at(which)) {
      vectors_.at(which).emplace(comm, weft::Shape{1, size}, *type, Home::local, c.vector_layout);
    }
  }
  if (c.custom) {
    gates_.emplace(comm, weft::Shape{1, parts_.product.rows}, weft::Type::fp32);
    expert_bias_.emplace(comm, weft::Shape{1, parts_.product.columns}, weft::Type::fp32);
  }
  refill();
}

Index GemmCall::column_of_b(Index own) const {
  const Rect& product = parts_.product;
  return product.column + own % product.columns + own / product.columns * case_.whole.columns;
}

Index GemmCall::column_of_result(Index own) const {
  if (case_.fusion != Fusion::heads) return parts_.received.column + own;
  Index head = own / case_.heads.size;
  Index section = 0;
  for (const Index heads : {case_.heads.query, case_.heads.key_value, case_.heads.key_value}) {
    if (head < own_heads(heads)) {
      head += section + rank() * heads / ranks();
      break;
    }
    head -= own_heads(heads);
    section += heads;
  }
  return head * case_.heads.size + own % case_.heads.size;
}

double GemmCall::old_output(Index row, Index column) const {
  return case_.accumulate ? 0.25 + small_integer(hash(call_, rank(), row, column), 99) : 0;
}

void GemmCall::refill() {
  const GemmReference reference(comm_, case_, call_ = next_call());
  const Rect& held = parts_.held;
  const Rect& multiplied = parts_.multiplied;
  a_.fill([&](Index i, Index j) { return reference.a(held.row + i, held.column + j); });
  b_.fill([&](Index i, Index j) { return reference.b(multiplied.column + i, column_of_b(j)); });
  if (case_.accumulate) out_.fill([&](Index i, Index j) { return old_output(i, j); });
  if (gathered_ && case_.gathered && case_.gathered->in_place) {
    gathered_->fill([&](Index i, Index j) {
      return intersect(held, {i, j, 1, 1}).empty() ? 77 : reference.a(i, j);
    });
  }
  for (int which = 0; which < 4; ++which) {
    std::optional<TestMatrix>& vector = vectors_.at(which);
    if (!vector) continue;
    vector->fill([&](Index, Index i) {
      return reference.vector(which, reduces(case_.fusion) ? rank() : 0,
                              which % 2 == 0 ? parts_.product.row + i : column_of_b(i));
    });
  }
  if (!gates_ || !expert_bias_) return;
  const int owner = reduces(case_.fusion) ? rank() : 0;
  gates_->fill([&](Index, Index i) { return reference.gate(owner, parts_.product.row + i); });
  expert_bias_->fill(
      [&](Index, Index j) { return reference.expert_bias(owner, parts_.product.column + j); });
}

weft::GemmPlan GemmCall::enqueue(weft::Stream stream) {
  const auto vector = [&](int which) {
    const std::optional<TestMatrix>& given = vectors_.at(which);
    return given ? given->vector() : weft::Vector{};
  };
  weft::Gemm gemm{a_.view(), b_.view(), out_.view(),      vector(0),        vector(1),
                  vector(2), vector(3), case_.activation, case_.accumulate, case_.tuning};
  if (gathered_ && case_.gathered && case_.gathered->in_place)
    gemm.a = gathered_->view().part(parts_.held);
  if (gates_ && expert_bias_) {
    gemm.epilogue = bench::with_backend(comm_, [&](auto on) {
      return bench::expert_epilogue<on()>(static_cast<float*>(gates_->view().data),
                                          static_cast<float*>(expert_bias_->view().data), comm_);
    });
  }
  return plan_ = case_.fusion == Fusion::heads ? gemm_all_to_all(gemm, case_.heads, comm_, stream)
                                               : run(case_.fusion, gemm, comm_, stream,
                                                     gathered_ ? &gathered_->view() : nullptr);
}

testing::AssertionResult GemmCall::is_exact(weft::Stream stream) {
  const GemmReference reference(comm_, case_, call_);
  const Rect& multiplied = parts_.multiplied;
  const Values results = [&](Index i, Index j) {
    return old_output(i, j) + reference.result(parts_.received.row + i, column_of_result(j),
                                               {multiplied.column, multiplied.columns});
  };
  testing::AssertionResult verdict = case_.activation == weft::Activation::none
                                         ? out_.holds(results, stream)
                                         : out_.holds_nearly(results, stream);
  if (verdict && gathered_) {
    verdict = gathered_->holds(
                  [&](Index i, Index j) {
                    return reference.a(multiplied.row + i, multiplied.column + j);
                  },
                  stream)
              << " in gathered";
  }
  return verdict << "; " << testing::PrintToString(case_) << "; " << to_string(plan_);
}

weft::GemmPlan expect_exact(weft::Communicator& comm, const GemmCase& c) {
  GemmCall call(comm, c);
  skew(next_call());
  const weft::GemmPlan plan = call.enqueue();
  EXPECT_TRUE(call.is_exact());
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
