#include "src/placement.hpp"

#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "src/device.hpp"
#include "src/identity.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

std::shared_ptr<hwloc_topology> load_topology() {
  hwloc_topology_t topology = nullptr;
  check_system(hwloc_topology_init(&topology), "starting hwloc");
  std::shared_ptr<hwloc_topology> owner(topology, hwloc_topology_destroy);
  // Caches cost files for every core, and for OS devices hwloc starts each vendor's runtime.
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_OS_DEVICE, HWLOC_TYPE_FILTER_KEEP_NONE);
  check_system(hwloc_topology_load(topology), "reading the machine's topology");
  return owner;
}

std::uint64_t near_devices(std::span<const DeviceInfo> devices) {
  static const std::shared_ptr<hwloc_topology> loaded = load_topology();
  hwloc_topology_t topology = loaded.get();
  const std::shared_ptr<hwloc_bitmap_s> cores(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  check_system(hwloc_get_cpubind(topology, cores.get(), HWLOC_CPUBIND_THREAD), "reading affinity");

  std::uint64_t near = 0;
  for (const DeviceInfo& device : devices) {
    hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(topology, device.pci_address.c_str());
    if (card == nullptr) continue;
    const hwloc_obj* home = hwloc_get_non_io_ancestor_obj(topology, card);
    if (hwloc_bitmap_intersects(home->cpuset, cores.get()) != 0) near |= 1ULL << device.index;
  }
  return near;
}

int launcher_number(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto text = environment(name)) {
      return std::max(0, static_cast<int>(std::strtol(text->c_str(), nullptr, 10)));
    }
  }
  return 0;
}

/// How many of the ranks are in this one's process.
int count_in_process(std::span<const Seat> seats, const Seat& seat) {
  return static_cast<int>(std::ranges::count(seats, seat.process, &Seat::process));
}

/// The device that a rank takes whatever the others do; else -1.
int fixed_device(std::span<const Seat> seats, int rank, int processes) {
  const Seat& seat = seats[rank];
  if (seat.wanted >= 0) return seat.wanted;
  const int threads = count_in_process(seats, seat);
  if (threads == 1 && seat.accustomed >= 0) return seat.accustomed;
  if (seat.job_size <= processes) return -1;
  // The job's other processes choose without us, so follow a rule that needs no agreement.
  return (seat.job_rank * threads + count_in_process(seats.first(rank), seat)) % seat.device_count;
}

}  // namespace

std::uint64_t identity_of(const DeviceInfo& device) {
  return std::hash<std::string>{}(device.uuid);
}

Seat describe_seat(std::span<const DeviceInfo> devices, int wanted,
                   const Environment& environment) {
  devices = devices.first(std::min<std::size_t>(devices.size(), Seat::max_devices));
  Seat seat;
  seat.device_count = static_cast<int>(devices.size());
  for (const DeviceInfo& device : devices) seat.devices.at(device.index) = identity_of(device);
  seat.near = devices.size() > 1 && wanted < 0 ? near_devices(devices) : 1;
  seat.wanted = wanted;
  seat.accustomed = first_gpu_opened();
  seat.process = this_process();
  seat.job_rank = launcher_number(environment, {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"});
  seat.job_size = launcher_number(environment, {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
  return seat;
}

std::vector<Assignment> assign_devices(std::span<const Seat> seats) {
  const int ranks = static_cast<int>(seats.size());
  std::vector<Assignment> assignments(ranks, {-1, 0});
  std::map<std::uint64_t, int> load;
  const auto assign = [&](int rank, int device) {
    assignments[rank].device = device;
    ++load[seats[rank].devices.at(device)];
  };

  std::set<std::uint64_t> known;
  std::set<std::uint64_t> processes;
  for (const Seat& seat : seats) {
    known.insert(seat.devices.begin(), seat.devices.begin() + seat.device_count);
    processes.insert(seat.process);
  }
  for (int rank = 0; rank < ranks; ++rank) {
    const int device = fixed_device(seats, rank, static_cast<int>(processes.size()));
    if (device >= 0) assign(rank, device);
  }

  for (int rank = 0; rank < ranks; ++rank) {
    if (assignments[rank].device >= 0) continue;
    const Seat& seat = seats[rank];
    const auto cost = [&](int device) {
      return std::pair(load[seat.devices.at(device)], ((seat.near >> device) & 1) == 0);
    };
    int best = 0;
    for (int device = 1; device < seat.device_count; ++device) {
      if (cost(device) < cost(best)) best = device;
    }
    assign(rank, best);
  }

  for (int rank = 0; rank < ranks; ++rank) {
    const Seat& seat = seats[rank];
    const int inside = load[seat.devices.at(assignments[rank].device)];
    // Processes outside the communicator need their share too, unless each was given its own GPU.
    const bool own_gpu = seat.device_count == 1 && inside == 1;
    // Each is taken to hold as many ranks as those inside do.
    const int job_ranks = ceil_div(seat.job_size * ranks, static_cast<int>(processes.size()));
    const int whole_job = own_gpu ? 1 : ceil_div(job_ranks, static_cast<int>(known.size()));
    assignments[rank].sharers = std::max(inside, whole_job);
  }
  return assignments;
}

}  // namespace weft
