#include "src/placement.hpp"

#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "src/text.hpp"

namespace weft {

namespace {

std::uint64_t near_devices(std::span<const DeviceInfo> devices) {
  hwloc_topology_t topology = nullptr;
  check_system(hwloc_topology_init(&topology), "starting hwloc");
  const std::shared_ptr<hwloc_topology> owner(topology, hwloc_topology_destroy);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  check_system(hwloc_topology_load(topology), "reading the machine's topology");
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

}  // namespace

Seat describe_seat(std::span<const DeviceInfo> devices, int wanted,
                   const Environment& environment) {
  devices = devices.first(std::min<std::size_t>(devices.size(), Seat::max_devices));
  Seat seat;
  seat.device_count = static_cast<int>(devices.size());
  for (const DeviceInfo& device : devices) {
    seat.devices.at(device.index) = std::hash<std::string>{}(device.uuid);
  }
  seat.near = devices.size() > 1 ? near_devices(devices) : 1;
  seat.wanted = wanted;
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
  for (int rank = 0; rank < ranks; ++rank) {
    const Seat& seat = seats[rank];
    known.insert(seat.devices.begin(), seat.devices.begin() + seat.device_count);
    if (seat.wanted >= 0) {
      assign(rank, seat.wanted);
    } else if (seat.job_size > ranks) {
      // The job's other processes choose without us, so follow a rule that needs no agreement.
      assign(rank, seat.job_rank % seat.device_count);
    }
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
    const int whole_job = own_gpu ? 1 : ceil_div(seat.job_size, static_cast<int>(known.size()));
    assignments[rank].sharers = std::max(inside, whole_job);
  }
  return assignments;
}

}  // namespace weft
