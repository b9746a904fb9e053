// The projections of a tensor-parallel transformer block, each as one fused operation: checked
// against a product on the host, and timed beside a GEMM followed by its collective.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>

#include "weft/mpi.hpp"

namespace {

using weft::Axis;
using weft::bf16;
using weft::Index;
using weft::Rect;

enum class Exchange { all_to_all, all_reduce, all_gather };

struct Projection {
  const char* name;
  Exchange exchange;
  Index inputs;
  Index outputs;
};

/// Activations (tokens x inputs) and weights (outputs x inputs) repeat every `period` rows, so that
/// the host can check every element of a large product.
constexpr Index period = 53;

float element(int matrix, Index row, Index column) {
  auto mixed = static_cast<std::uint64_t>((column * period + row % period) * 2 + matrix);
  for (int i = 0; i < 2; ++i) mixed = (mixed ^ (mixed >> 29)) * 0x9e3779b97f4a7c15;
  return static_cast<float>(bf16(static_cast<float>(mixed >> 48) / 32768 - 1));
}

weft::Buffer<bf16> load(weft::Communicator& comm, int matrix, const Rect& part) {
  std::vector<bf16> host(part.shape().elements());
  for (Index i = 0; i < std::ssize(host); ++i) {
    const Index row = i / part.columns;
    host[i] = row >= period ? host[i - period * part.columns]
                            : bf16(element(matrix, part.row + row, part.column + i % part.columns));
  }
  auto buffer = comm.allocate_local<bf16>(host.size());
  weft::copy(host.data(), buffer.data(), host.size(), comm);
  comm.synchronize();
  return buffer;
}

Index count_wrong(weft::Communicator& comm, const bf16* out, const Rect& part, Index inputs) {
  std::vector<double> exact(period * period);
  for (Index k = 0; k < inputs; ++k) {
    std::array<double, period> weights{};
    for (Index j = 0; j < period; ++j) weights[j] = element(1, j, k);
    for (Index i = 0; i < period; ++i) {
      const double activation = element(0, i, k);
      for (Index j = 0; j < period; ++j) exact[i * period + j] += activation * weights[j];
    }
  }
  std::vector<bf16> got(part.shape().elements());
  weft::copy(out, got.data(), got.size(), comm);
  comm.synchronize();
  const double tolerance =
      0.05 * std::sqrt(static_cast<double>(inputs)) / 3;  // Of a typical value.
  Index wrong = 0;
  for (Index i = 0; i < std::ssize(got); ++i) {
    const Index row = (part.row + i / part.columns) % period;
    const Index column = (part.column + i % part.columns) % period;
    wrong +=
        std::abs(static_cast<float>(got[i]) - exact[row * period + column]) <= tolerance ? 0 : 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return wrong;
}

/// The medians, in microseconds, of samples that the two take in turns.
std::array<double, 2> race(weft::Communicator& comm,
                           const std::array<std::function<void()>, 2>& work) {
  const int calls = comm.device().backend == weft::Backend::cpu ? 1 : 10;
  std::array<std::array<double, 7>, 2> samples{};
  for (int turn = 0; turn < 14; ++turn) {
    weft::barrier(comm);
    comm.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work[turn % 2]();
    comm.synchronize();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    samples[turn % 2][turn / 2] = taken.count() / calls;
  }
  for (auto& times : samples) std::ranges::sort(times);
  return {samples[0][3], samples[1][3]};
}

bool run(weft::Communicator& comm, const Projection& projection, Index tokens) {
  const auto [name, exchange, inputs, outputs] = projection;
  const auto mine = [&](weft::Shape whole, Axis axis, bool divided) {
    return divided ? weft::shard(whole, axis, comm.rank(), comm.size()) : all_of(whole);
  };
  // An all-to-all turns a share of the tokens into a share of the heads; an all-reduce sums over
  // shares of the inputs; an all-gather joins shares of the outputs.
  const bool reduces = exchange == Exchange::all_reduce;
  const Axis divided = reduces ? Axis::columns : Axis::rows;
  const Rect x = mine({tokens, inputs}, divided, exchange != Exchange::all_gather);
  const Rect w = mine({outputs, inputs}, divided, exchange != Exchange::all_to_all);
  const Rect y = mine({tokens, outputs}, Axis::columns, exchange == Exchange::all_to_all);

  const auto activations = load(comm, 0, x);
  const auto weights = load(comm, 1, w);
  const auto out = comm.allocate<bf16>(tokens * outputs);
  const auto partial = comm.allocate<bf16>((tokens + comm.size()) * (outputs + comm.size()));
  const weft::Gemm gemm{.a = activations.matrix(x.rows, x.columns),
                        .b = weights.matrix(w.rows, w.columns).transposed(),
                        .out = out.matrix(y.rows, y.columns)};

  const auto fused = [&] {
    switch (projection.exchange) {
      case Exchange::all_to_all: return weft::gemm_all_to_all(gemm, Axis::columns, comm);
      case Exchange::all_gather: return weft::gemm_all_gather(gemm, Axis::columns, comm);
      default: return weft::gemm_all_reduce(gemm, comm);
    }
  };
  // This moves the same bytes, but is spared the permutation that its result would still need.
  const auto unfused = [&] {
    weft::gemm({.a = gemm.a, .b = gemm.b, .out = partial.matrix(x.rows, w.rows)}, comm);
    const std::size_t share = out.size() / comm.size();
    switch (projection.exchange) {
      case Exchange::all_to_all:
        return weft::all_to_all(partial.data(), out.data(), share / comm.size(), comm);
      case Exchange::all_gather: return weft::all_gather(partial.data(), out.data(), share, comm);
      default: return weft::all_reduce(partial.data(), out.data(), out.size(), weft::Op::sum, comm);
    }
  };

  fused();
  const Index wrong = count_wrong(comm, out.data(), y, inputs);
  const auto [fused_us, unfused_us] = race(comm, {fused, unfused});
  if (comm.rank() == 0) {
    std::printf("%-32s %5ld x %5ld x %5ld %10.0f %10.0f %7ld\n", name, tokens, outputs, inputs,
                fused_us, unfused_us, wrong);
  }
  return wrong == 0;
}

bool run_block() {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const Index scale = comm.device().backend == weft::Backend::cpu ? 8 : 1;
  const Index tokens = 4096 / scale;
  const Index hidden = 4096 / scale;
  const Index mlp = 14336 / scale;
  if (comm.rank() == 0) {
    std::printf("Llama-3 8B block at scale 1/%ld, bf16, %d ranks on %s\n%-32s %21s %10s %10s %7s\n",
                scale, comm.size(), comm.device().name.c_str(), "projection", "M x N x K",
                "fused us", "unfused us", "wrong");
  }
  bool right = true;
  for (const Projection& projection :
       {Projection{"QKV + all-to-all", Exchange::all_to_all, hidden, 6144 / scale},
        {"attention output + all-reduce", Exchange::all_reduce, hidden, hidden},
        {"MLP gate and up + all-gather", Exchange::all_gather, hidden, 2 * mlp},
        {"MLP down + all-reduce", Exchange::all_reduce, mlp, hidden}}) {
    right &= run(comm, projection, tokens);
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const bool right = run_block();
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
