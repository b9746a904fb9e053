#include "launcher/mpirun_command.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace weftrun {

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

std::vector<std::string> mpirun_command(const Host& host, int ranks,
                                        const std::vector<std::string>& program) {
  std::vector<std::string> words{"mpirun", "-n", std::to_string(ranks)};
  const auto add = [&](std::initializer_list<std::string> more) {
    words.insert(words.end(), more);
  };
  if (host.root) add({"--allow-run-as-root"});
  if (ranks <= host.cores && !host.restricted) {
    // Equal runs of neighbouring cores spread the ranks over the sockets, as the GPUs are.
    add({"--map-by", "slot:PE=" + std::to_string(host.cores / ranks), "--bind-to", "core"});
  } else {
    // Open MPI's binding would ignore a restriction.
    add({"--oversubscribe", "--bind-to", "none"});
  }
  if (ranks > host.cores) add({"--mca", "mpi_yield_when_idle", "1"});
  // mpirun takes a lone colon as the start of another program, whatever comes before it.
  if (std::ranges::count(program, ":") > 0) {
    throw std::invalid_argument("mpirun cannot pass a lone ':' to a program");
  }
  words.insert(words.end(), program.begin(), program.end());
  return words;
}

}  // namespace weftrun
