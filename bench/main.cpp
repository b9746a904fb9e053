#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "bench/bench.hpp"
#include "bench/gpu.hpp"
#include "bench/rivals.hpp"
#include "bench/soak.hpp"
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

void allocate_buffers(Rivals& rivals, const std::vector<Config>& configs) {
  std::size_t bytes = 0;
  for (const Config& config : configs) {
    if (config.columns == 0) bytes = std::max(bytes, contiguous_buffer_bytes(config));
  }
  if (bytes == 0) return;
  for (auto& [name, rival] : rivals.collectives) {
    rival.buffers = {rival.allocate(bytes), rival.allocate(bytes)};
  }
}

/// Whether every result was right.
bool run_cases(const Context& context, double first_connect_us) {
  const Config& config = context.config;
  bool first = true;
  bool all_right = true;
  const auto report = [&](const Result& result) {
    print_result(context, result, std::exchange(first, false));
    all_right &= result.wrong == 0;
  };
  if (config.collective == Collective::connect) report(run_connect_case(context, first_connect_us));
  if (!config.sizes.empty()) {
    (config.has(Kind::in_kernel) ? run_tile_cases : run_plain_cases)(context, report);
  }
  for (const Problem& problem : config.problems) report(run_gemm_case(context, problem));
  return all_right;
}

int run(const std::vector<Config>& configs) {
  std::unique_ptr<weft::Communicator> made;
  const double first_connect_us = time_once(
      [&] { made = std::make_unique<weft::Communicator>(weft::from_mpi(MPI_COMM_WORLD)); });
  weft::Communicator& comm = *made;
  const weft::OwnedStream stream = comm.create_stream();
  std::vector<std::byte> window(4 << 20);
  const auto pinned = pin(comm, window);
  Rivals rivals = configs.front().peers ? find_rivals(comm, stream) : Rivals{};
  allocate_buffers(rivals, configs);

  bool all_right = true;
  for (const Config& config : configs) {
    all_right &= run_cases({config, comm, stream, rivals, window}, first_connect_us);
  }
  return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

/// Nothing is unwound: NCCL's destructors and MPI_Finalize wait for ranks that may not have failed.
[[noreturn]] void end_with_error() {
  try {
    if (const auto thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    std::cerr << "weft-bench: " + std::string(error.what()) + '\n';
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

}  // namespace bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  std::set_terminate(bench::end_with_error);
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = EXIT_SUCCESS;
  if (argc > 1 && std::string_view(argv[1]) == "soak") {
    status = bench::run_soak(argc - 1, argv + 1, rank == 0);
  } else if (const auto configs = bench::parse_command_line(argc, argv, rank == 0, status);
             !configs.empty()) {
    status = bench::run(configs);
  }
  MPI_Finalize();
  return status;
}
