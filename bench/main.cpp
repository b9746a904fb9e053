#include <iostream>
#include <stdexcept>
#include <utility>

#include "bench/bench.hpp"
#include "bench/rivals.hpp"
#include "weft/mpi.hpp"

namespace bench {

namespace {

Rivals find_rivals(weft::Communicator& comm, [[maybe_unused]] weft::Stream stream) {
  if (comm.device().backend == weft::Backend::cpu) return cpu_rivals(comm);
#ifdef WITH_NCCL
  return cuda_rivals(comm, stream);
#else
  throw std::runtime_error(
      "--peer on a GPU needs a build that found cuBLAS and NCCL 2.28 or later");
#endif
}

int run(const Config& config) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const weft::OwnedStream stream = comm.create_stream();
  const Rivals rivals = config.peers ? find_rivals(comm, stream) : Rivals{};
  const Context context{config, comm, stream, rivals};

  bool first = true;
  bool all_right = true;
  const auto report = [&](const Result& result) {
    print_result(context, result, std::exchange(first, false));
    all_right &= result.wrong == 0;
  };
  for (const std::size_t bytes : config.sizes) report(run_plain_case(context, bytes));
  for (const Problem& problem : config.problems) report(run_gemm_case(context, problem));
  return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

}  // namespace bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = EXIT_SUCCESS;
  try {
    if (const auto config = bench::parse_command_line(argc, argv, rank == 0, status)) {
      status = bench::run(*config);
    }
  } catch (const std::exception& error) {
    // Without MPI_Finalize, which would wait for ranks that may not have failed.
    std::cerr << "weft-bench: " + std::string(error.what()) + '\n';
    return EXIT_FAILURE;
  }
  MPI_Finalize();
  return status;
}
