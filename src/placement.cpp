#include "src/placement.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "src/device.hpp"
#include "src/identity.hpp"
#include "src/topology.hpp"

namespace weft {

namespace {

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
  // Only NVIDIA's are unique in the world.
  return std::hash<std::string>{}(device.uuid +
                                  (device.backend == Backend::cuda ? "" : host_name()));
}

Seat describe_seat(std::span<const DeviceInfo> devices, int wanted,
                   const Environment& environment) {
  devices = devices.first(std::min<std::size_t>(devices.size(), Seat::max_devices));
  Seat seat;
  seat.device_count = static_cast<int>(devices.size());
  for (const DeviceInfo& device : devices) seat.devices.at(device.index) = identity_of(device);
  seat.near = devices.size() > 1 && wanted < 0 ? Topology::of_this_host().near_devices(devices) : 1;
  seat.wanted = wanted;
  seat.accustomed = first_gpu_opened();
  seat.process = this_process();
  seat.host = std::hash<std::string>{}(host_name());
  seat.job_rank = launcher_number(environment, {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"});
  seat.job_size = launcher_number(environment, {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
  return seat;
}

Assignment assign_device(std::span<const Seat> seats, int rank) {
  const Seat& own = seats[rank];
  const auto devices_of = [](const Seat& seat) {
    return std::span(seat.devices).first(seat.device_count);
  };
  std::vector<Seat> rivals;
  std::size_t place = 0;
  for (const Seat& seat : seats) {
    if (&seat == &own) place = rivals.size();
    const auto theirs = devices_of(seat);
    // Containers on one machine have host names of their own.
    if (seat.host == own.host ||
        std::ranges::find_first_of(theirs, devices_of(own)) != theirs.end()) {
      rivals.push_back(seat);
    }
  }
  return assign_devices(rivals).at(place);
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
