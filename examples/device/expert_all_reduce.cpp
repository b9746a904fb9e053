// Each rank is an expert. One kernel multiplies all tokens by its weights, applies the epilogue of
// expert.hpp, and sums the experts' answers.

#include <iostream>
#include <vector>

#include "expert.hpp"
#include "weft/mpi.hpp"

using weft::bf16;
using weft::Index;

namespace {

constexpr Index m = 300;
constexpr Index n = 520;
constexpr Index k = 64;

/// Small integers, so that every result is exact.
float number(int which, int rank, Index i) {
  return static_cast<float>((i * i + Index{3} * which + rank * i) % 7 - 3);
}

template <class T>
weft::Buffer<T> numbers(int which, Index count, weft::Communicator& comm) {
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i) values[i] = T(number(which, comm.rank(), i));
  auto buffer = comm.allocate_local<T>(count);
  weft::copy(values.data(), buffer.data(), count, comm);
  comm.synchronize();
  return buffer;
}

float expected(Index row, Index column, int ranks) {
  float total = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    float sum = number(3, rank, column);
    for (Index i = 0; i < k; ++i)
      sum += number(0, rank, row * k + i) * number(1, rank, column * k + i);
    total += number(2, rank, row) * sum;
  }
  return total;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const auto x = numbers<bf16>(0, m * k, comm);
  const auto w = numbers<bf16>(1, n * k, comm);
  const auto gates = numbers<float>(2, m, comm);
  const auto bias = numbers<float>(3, n, comm);
  const auto y = comm.allocate<float>(m * n);

  const weft::GemmPlan plan = weft::gemm_all_reduce(
      {.a = x.matrix(m, k),
       .b = w.matrix(n, k).transposed(),
       .out = y.matrix(m, n),
       .epilogue = weft::device::make_epilogue(Expert{gates.data(), bias.data()}, comm)},
      comm);

  std::vector<float> got(m * n);
  weft::copy(y.data(), got.data(), got.size(), comm);
  comm.synchronize();
  bool right = true;
  for (Index i = 0; i < m * n; ++i) right &= got[i] == expected(i / n, i % n, comm.size());
  if (comm.rank() == 0) std::cout << to_string(plan) << ": " << (right ? "right\n" : "wrong\n");
  MPI_Finalize();
  return right ? 0 : 1;
}
