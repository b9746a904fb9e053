#include "launcher/mpirun_command.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string_view>

namespace weftrun {

namespace {

using Words = std::vector<std::string>;

Words placement(const Host& host, const Job& job) {
  if (!job.is_local()) {
    // Other hosts may have other numbers of cores, but their GPUs too are spread over NUMA nodes.
    Words words{"--map-by", "numa", "--bind-to", "numa"};
    if (!job.hosts.empty()) words.insert(words.end(), {"--host", job.hosts});
    if (!job.host_file.empty()) words.insert(words.end(), {"--hostfile", job.host_file});
    return words;
  }
  if (job.ranks <= host.cores && !host.restricted) {
    // Equal runs of neighbouring cores spread the ranks over the sockets, as the GPUs are.
    return {"--map-by", "slot:PE=" + std::to_string(host.cores / job.ranks), "--bind-to", "core"};
  }
  // Open MPI's binding would ignore a restriction.
  Words words{"--oversubscribe", "--bind-to", "none"};
  if (job.ranks > host.cores) words.insert(words.end(), {"--mca", "mpi_yield_when_idle", "1"});
  return words;
}

/// By name alone, so that no value appears in a command line.
Words forwarded(const char* const* variables) {
  Words words;
  for (; *variables != nullptr; ++variables) {
    const std::string_view variable = *variables;
    if (!variable.starts_with("WEFT_") && !variable.starts_with("UCX_")) continue;
    words.insert(words.end(), {"-x", std::string(variable.substr(0, variable.find('=')))});
  }
  return words;
}

std::vector<int> ranks_of_each_group(const Job& job) {
  std::vector<int> groups = job.simulated_hosts;
  if (groups.size() <= 1) {
    const int count = groups.empty() ? 1 : groups[0];
    groups.assign(count, job.ranks / count);
    for (int group = 0; group < job.ranks % count; ++group) ++groups[group];
  }
  if (groups.back() == 0 || std::reduce(groups.begin(), groups.end()) != job.ranks) {
    throw std::invalid_argument("--simulate-hosts takes at most " + std::to_string(job.ranks) +
                                " hosts, or the ranks of each, which add up to that");
  }
  return groups;
}

}  // namespace

Host inspect_host() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::runtime_error("hwloc does not start");
  const std::shared_ptr<hwloc_topology> owner(topology, hwloc_topology_destroy);
  const std::shared_ptr<hwloc_bitmap_s> mine(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_topology_load(topology) != 0 ||
      hwloc_get_cpubind(topology, mine.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw std::runtime_error("hwloc cannot read this machine's topology");
  }
  const int cores = hwloc_get_nbobjs_inside_cpuset_by_type(topology, mine.get(), HWLOC_OBJ_CORE);
  const bool everywhere =
      hwloc_bitmap_isincluded(hwloc_topology_get_allowed_cpuset(topology), mine.get()) != 0;
  return {std::max(cores, 1), !everywhere, geteuid() == 0};
}

std::vector<std::string> mpirun_command(const Host& host, const Job& job,
                                        const char* const* variables) {
  // mpirun takes a lone colon as the start of another program, whatever comes before it.
  if (std::ranges::count(job.program, ":") > 0) {
    throw std::invalid_argument("mpirun cannot pass a lone ':' to a program");
  }
  Words words{"mpirun"};
  const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
  if (host.root) add({"--allow-run-as-root"});
  add(placement(host, job));
  if (job.survives) {
    // The last lets MPI_Finalize return without the ranks that have gone.
    add({"--mca", "orte_abort_on_non_zero_status", "0", "--mca", "orte_allowed_exit_without_sync",
         "1", "--mca", "async_mpi_finalize", "1"});
  }
  const std::vector<int> groups = ranks_of_each_group(job);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (group > 0) add({":"});
    add({"-n", std::to_string(groups[group])});
    add(forwarded(variables));
    if (!job.simulated_hosts.empty()) {
      add({"-x", "WEFT_HOST_ID=simulated-" + std::to_string(group), "-x", "WEFT_INTERFACES=lo",
           "-x", "UCX_NET_DEVICES=lo", "-x", "UCX_TLS=tcp"});
    }
    add(job.program);
  }
  return words;
}

}  // namespace weftrun
