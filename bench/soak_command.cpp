#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "bench/gpu.hpp"
#include "bench/soak.hpp"
#include "weft/mpi.hpp"

namespace bench {

namespace {

/// Memory is read between these. The first warms up.
constexpr int stages = 10;

using Holdings = std::map<std::string, std::int64_t>;

/// What may still be touched for the first time after the first stage.
const Holdings allowances{{"resident_bytes", 32 << 20},
                          {"malloc_bytes", 1 << 20},
                          {"device_bytes", 8 << 20},
                          {"descriptors", 0}};

Holdings holdings_of(weft::Communicator& comm) {
  // Gives back what has been released, and waits for all ranks to have done so.
  for (int i = 0; i < 2; ++i) std::ignore = comm.allocate<std::byte>(0);
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  const auto heap = mallinfo2();
  Holdings now{
      {"resident_bytes", pages * sysconf(_SC_PAGESIZE)},
      {"malloc_bytes", heap.uordblks + heap.hblkhd},
      {"device_bytes", -free_gpu_bytes(comm)},
      {"descriptors", std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})}};
  MPI_Barrier(MPI_COMM_WORLD);
  return now;
}

}  // namespace

int run_soak(int argc, char** argv, bool print) {
  CLI::App app("Checks random operations, and that memory stays flat.", "weft-bench soak");
  std::int64_t operations = 10'000;
  std::uint64_t seed = 1;
  std::size_t largest = 4 << 20;
  bool json = false;
  app.add_option("-n,--iters", operations, "Operations [10000]")
      ->check(CLI::Range(std::int64_t{stages}, std::int64_t{1} << 50));
  app.add_option("--seed", seed, "The same seed makes the same calls [1]");
  app.add_option("-e,--maxbytes", largest, "Largest size [4M]")
      ->transform(CLI::AsSizeValue(false))
      ->check(CLI::Range(0, 1 << 30));
  app.add_flag("--json", json, "Print one object");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return print ? app.exit(error) : error.get_exit_code();
  }

  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  std::int64_t wrong = 0;
  Holdings first;
  Holdings last;
  const double us = time_once([&] {
    for (int stage = 0; stage < stages; ++stage) {
      wrong +=
          Soak(comm, hash(seed, stage), largest).run(weft::shard(operations, stage, stages).count);
      last = holdings_of(comm);
      if (stage == 0) first = last;
    }
  });

  wrong = sum_over_ranks(wrong);
  nlohmann::ordered_json result{{"op", "soak"},
                                {"backend", to_string(comm.device().backend)},
                                {"ranks", comm.size()},
                                {"seed", seed},
                                {"operations", operations},
                                {"seconds", std::round(us / 1e5) / 10},
                                {"wrong", wrong}};
  bool flat = true;
  for (const auto& [name, allowance] : allowances) {
    const auto growth =
        static_cast<std::int64_t>(max_over_ranks(static_cast<double>(last[name] - first[name])));
    result["growth"][name] = growth;
    flat &= growth <= allowance;
  }
  result["flat"] = flat;
  if (print) std::cout << result.dump(json ? -1 : 2) << '\n';
  return wrong == 0 && flat ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace bench
