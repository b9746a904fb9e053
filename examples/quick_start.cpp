// Each rank multiplies its own operands, and all get the sum of the products.

#include <iostream>
#include <vector>

#include "weft/mpi.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);

  constexpr weft::Index m = 128;
  constexpr weft::Index n = 256;
  constexpr weft::Index k = 64;
  const auto x = comm.allocate_local<weft::bf16>(m * k);
  const auto w = comm.allocate_local<weft::bf16>(n * k);
  const auto y = comm.allocate<float>(m * n);
  const std::vector inputs(x.size(), weft::bf16(static_cast<float>(comm.rank())));
  const std::vector weights(w.size(), weft::bf16(1.0F / k));
  weft::copy(inputs.data(), x.data(), x.size(), comm);
  weft::copy(weights.data(), w.data(), w.size(), comm);

  weft::gemm_all_reduce(
      {.a = x.matrix(m, k), .b = w.matrix(n, k).transposed(), .out = y.matrix(m, n)}, comm);

  float first = 0;
  weft::copy(y.data(), &first, 1, comm);
  comm.synchronize();
  if (comm.rank() == 0)
    std::cout << "sum of ranks 0 to " << comm.size() - 1 << ": " << first << '\n';
  MPI_Finalize();
}
