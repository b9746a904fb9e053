#pragma once

#include <string>
#include <vector>

namespace weftrun {

struct Host {
  int cores;        ///< That this process may run on.
  bool restricted;  ///< It may not run on all, as under taskset.
  bool root;
};

Host inspect_host();

struct Job {
  int ranks = 0;
  std::string hosts{};  ///< These two are as mpirun takes them.
  std::string host_file{};
  /// How many hosts the ranks pretend to be on, or how many ranks each of those has.
  std::vector<int> simulated_hosts{};
  bool survives = false;  ///< The end of one rank does not end the others.
  std::vector<std::string> program{};

  [[nodiscard]] bool is_local() const { return hosts.empty() && host_file.empty(); }
};

/// The words that start a job from this host. Those of the NAME=VALUE `variables` that are Weft's
/// or UCX's reach all ranks.
std::vector<std::string> mpirun_command(const Host& host, const Job& job,
                                        const char* const* variables);

}  // namespace weftrun
