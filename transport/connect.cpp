#include "weft/connect.hpp"

#include <algorithm>
#include <atomic>

#include "src/agreement.hpp"
#include "src/log.hpp"
#include "src/placement.hpp"
#include "src/settings.hpp"
#include "src/state.hpp"
#include "transport/socket_mesh.hpp"

namespace weft {

namespace {

struct Introduction {
  Backend backend;
  Seat seat;
};

/// What one rank can do; a communicator has the least of each.
struct Capacity {
  int teams;
  int team_memory_bytes;
  std::size_t heap_limit;
};

Introduction introduce(const std::vector<DeviceInfo>& visible, const Options& options) {
  const Backend backend = visible[0].backend;
  if (backend == Backend::cpu) return {backend, describe_seat(visible, 0)};
  if (options.device && (*options.device < 0 || *options.device >= std::ssize(visible))) {
    fail(ErrorCode::invalid_argument, "device (WEFT_DEVICE) is ", *options.device, ", but ",
         visible.size(), " GPUs are visible");
  }
  return {backend, describe_seat(visible, options.device.value_or(gpu_in_use()))};
}

Assignment place(const std::vector<Introduction>& introductions, int rank) {
  std::vector<Seat> seats;
  for (const Introduction& introduction : introductions) {
    if (introduction.backend != introductions[0].backend) {
      fail(ErrorCode::invalid_argument, "rank 0 has the ", to_string(introductions[0].backend),
           " back end and rank ", seats.size(), " the ", to_string(introduction.backend),
           " one; set WEFT_BACKEND alike");
    }
    seats.push_back(introduction.seat);
  }
  return assign_devices(seats).at(rank);
}

Capacity capacity_of(const DeviceInfo& device, int sharers, const Options& options) {
  // Ranks that share a GPU must all fit on it at once, or those that do would wait for ever.
  const int share = std::max(1, device.multiprocessors / sharers);
  const int teams = device.backend == Backend::cpu ? options.teams.value_or(1)
                                                   : std::min(options.teams.value_or(share), share);
  return {teams, device.team_memory_bytes,
          options.heap_limit.value_or(device.memory_bytes / sharers)};
}

Capacity least(const std::vector<Capacity>& all) {
  const auto of = [&](auto member) { return std::ranges::min(all, {}, member).*member; };
  return {of(&Capacity::teams), of(&Capacity::team_memory_bytes), of(&Capacity::heap_limit)};
}

void warn_once_of_time_slicing(int sharers) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  log(LogLevel::warn, sharers, " ranks share a GPU without MPS, so they take turns and each ",
      "collective costs milliseconds; weftrun starts MPS");
}

}  // namespace

Communicator connect(const AllGather& all_gather, int rank, int size, const Options& options) {
  if (size < 1 || size > device::max_ranks || rank < 0 || rank >= size) {
    fail(ErrorCode::invalid_argument, "connect: rank is ", rank, " and size is ", size,
         "; expected 0 <= rank < size <= ", device::max_ranks);
  }
  Options settings;
  std::vector<DeviceInfo> visible;
  const auto introductions = on_every_rank(all_gather, size, [&] {
    const Settings read = read_settings(options);
    set_log_level(read.log_level);
    settings = read.options;
    visible = devices(settings);
    return introduce(visible, settings);
  });
  const Assignment assignment = place(introductions, rank);
  const DeviceInfo& info = visible.at(assignment.device);

  std::unique_ptr<Device> device;
  const Capacity capacity = least(on_every_rank(all_gather, size, [&] {
    device = info.backend == Backend::cpu ? open_cpu() : open_gpu(info);
    return capacity_of(info, assignment.sharers, settings);
  }));
  if (rank == 0 && size > 1 && info.time_sliced && assignment.sharers > 1) {
    warn_once_of_time_slicing(assignment.sharers);
  }
  log(LogLevel::info, "rank ", rank, " of ", size, ": ", to_string(info.backend), " device ",
      info.index, " (", info.name, "), shared by ", assignment.sharers, ", ", capacity.teams,
      " teams");

  const auto timeout = settings.timeout.value_or(std::chrono::milliseconds(0));
  const Machine machine{info.backend, size, capacity.teams, capacity.team_memory_bytes};
  return Communicator(std::make_unique<detail::State>(
      std::move(device), join_socket_mesh(all_gather, rank, size, timeout), machine,
      capacity.heap_limit, timeout));
}

}  // namespace weft
