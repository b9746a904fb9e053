// A thin front for mpirun: placement, MPS, signals and the exit status.

#include <unistd.h>

#include <CLI/CLI.hpp>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <optional>

#include "launcher/keeper.hpp"
#include "launcher/mpirun_command.hpp"
#include "launcher/mps.hpp"
#include "launcher/preload.hpp"
#include "launcher/tally.hpp"
#include "weft/devices.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread touches the environment.

namespace weftrun {

namespace {

bool needs_mps(int ranks, const std::vector<weft::DeviceInfo>& devices) {
  const bool user_has_one = std::getenv("CUDA_MPS_PIPE_DIRECTORY") != nullptr;
  const int in_use = std::getenv("WEFT_DEVICE") != nullptr ? 1 : static_cast<int>(devices.size());
  return ranks > in_use && devices[0].time_sliced && !user_has_one;
}

int launch(const Job& job) {
  const sigset_t signals = block_signals();
  const Host host = inspect_host();
  const auto command = mpirun_command(host, job, environ);
  if (job.is_local() && std::getenv("OMP_NUM_THREADS") == nullptr) {
    setenv("OPENBLAS_NUM_THREADS", std::to_string(std::max(1, host.cores / job.ranks)).c_str(), 0);
  }

  std::optional<MpsDaemon> mps;
  if (job.is_local() && needs_mps(job.ranks, weft::devices())) {
    try {
      mps.emplace();
    } catch (const std::exception& error) {
      std::cerr << "weftrun: going on without MPS: " << error.what() << '\n';
    }
  }
  std::optional<Tally> tally;
  Child::Setup setup;
  if (job.survives) setup.errors = tally.emplace().input();
  Child mpirun(command, setup);
  const int ended_by = supervise(mpirun, signals);
  if (ended_by != 0) return 128 + ended_by;
  return tally && mpirun.wait() == 0 ? tally->status() : mpirun.wait();
}

int run(int argc, char** argv) {
  if (argc > 2 && std::string_view(argv[1]) == keeper_word) return keep({argv + 2, argv + argc});
  CLI::App app("Starts RANKS processes of PROGRAM through mpirun.", "weftrun");
  Job job;
  app.add_option("-n,--ranks", job.ranks, "Number of processes")
      ->required()
      ->check(CLI::Range(1, 4096));
  auto* hosts = app.add_option("-H,--host", job.hosts, "Hosts and their ranks, as in a:8,b:8");
  auto* file = app.add_option("--hostfile", job.host_file, "A line 'NAME slots=N' for each host")
                   ->check(CLI::ExistingFile);
  app.add_option("--simulate-hosts", job.simulated_hosts,
                 "Split the ranks into so many hosts, or into hosts of these sizes, as in 1,3")
      ->delimiter(',')
      ->check(CLI::Range(1, 4096))
      ->excludes(hosts, file);
  bool nccl = false;
  app.add_flag("--nccl", nccl, "Serve the program's NCCL calls with Weft");
  app.add_flag("--survive", job.survives,
               "Let the other ranks go on when one ends, and report each one's status");
  app.footer("PROGRAM [ARGUMENTS...] follow the options.");
  // CLI11 would take the program's own arguments apart, so it sees only the words before them.
  int own = 1;
  while (own < argc && argv[own][0] == '-') {
    const std::string word = argv[own++];
    if (word == "--") break;
    const CLI::Option* option = app.get_option_no_throw(word);
    if (option != nullptr && option->get_items_expected_max() > 0) own = std::min(own + 1, argc);
  }
  CLI11_PARSE(app, own, argv);
  if (own == argc) throw std::invalid_argument("no program given; usage: weftrun -n N PROGRAM");
  if (nccl) job.program = preload_options(WEFT_NCCL_LIBRARY);
  if (job.survives) {
    job.program.insert(job.program.end(),
                       {std::filesystem::read_symlink("/proc/self/exe"), keeper_word});
  }
  job.program.insert(job.program.end(), argv + own, argv + argc);
  return launch(job);
}

}  // namespace

}  // namespace weftrun

// NOLINTEND(concurrency-mt-unsafe)

int main(int argc, char** argv) {
  try {
    return weftrun::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "weftrun: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
