#include "transport/assembly.hpp"

#include <algorithm>
#include <atomic>

#include "src/agreement.hpp"
#include "src/bequest.hpp"
#include "src/identity.hpp"
#include "src/log.hpp"
#include "src/placement.hpp"
#include "src/settings.hpp"
#include "transport/network_mesh.hpp"
#include "transport/socket_hotline.hpp"
#include "transport/socket_mesh.hpp"

namespace weft {

namespace {

/// Where a rank is, and what it can do; a communicator has the least of each capacity.
struct Member {
  std::uint64_t process;
  std::uint64_t device;
  std::uint64_t nonce;  ///< Rank 0's names the communicator.
  int teams;
  int team_memory_bytes;
  std::size_t heap_limit;
  bool insists_on_host;
};

Member describe_member(const DeviceInfo& device, const detail::Heritage& heritage) {
  const Options& options = heritage.settings;
  // Ranks that share a GPU must all fit on it at once, or those that do would wait for ever.
  const int share = std::max(1, device.multiprocessors / heritage.sharers);
  const int teams = device.backend == Backend::cpu ? options.teams.value_or(1)
                                                   : std::min(options.teams.value_or(share), share);
  return {.process = this_process(),
          .device = identity_of(device),
          .nonce = random_bits<std::uint64_t>(),
          .teams = teams,
          .team_memory_bytes = device.team_memory_bytes,
          .heap_limit = options.heap_limit.value_or(device.memory_bytes / heritage.sharers),
          .insists_on_host = options.transport == Transport::host};
}

/// The ranks of one process run side by side even without MPS.
void warn_once_of_time_slicing(const std::vector<Member>& members, const Member& self) {
  const auto takes_turns = [&](const Member& other) {
    return other.device == self.device && other.process != self.process;
  };
  static std::atomic_flag warned;
  if (std::ranges::none_of(members, takes_turns) || warned.test_and_set()) return;
  log(LogLevel::warn, std::ranges::count(members, self.device, &Member::device),
      " ranks share a GPU without MPS, so they take turns and each collective costs ",
      "milliseconds; weftrun starts MPS");
}

}  // namespace

Communicator assemble(const AllGather& all_gather, int rank, int size, const DeviceInfo& info,
                      detail::Heritage heritage, Stopwatch stopwatch) {
  settle_bequests();
  std::unique_ptr<Device> device;
  const std::vector<Member> members = on_every_rank(all_gather, size, [&] {
    device = info.backend == Backend::cpu ? open_cpu() : open_gpu(info);
    return describe_member(info, heritage);
  });
  stopwatch.lap("device");

  const Options& settings = heritage.settings;
  auto mesh =
      join_socket_mesh(all_gather, rank, size, timeout_of(settings), settings.host_id.value_or(""));
  if (mesh->hosts().count() > 1) {
    mesh = join_network_mesh(all_gather, std::move(mesh), *device, settings);
  }
  auto hotline = open_socket_hotline(*mesh, settings);
  stopwatch.lap("mesh");

  const Member& self = members[rank];
  const auto least = [&](auto field) { return std::ranges::min(members, {}, field).*field; };
  const auto shares_device = [&](int peer) { return members[peer].device == self.device; };
  const Machine machine{.backend = info.backend,
                        .ranks = static_cast<int>(mesh->neighbours().size()),
                        .teams = least(&Member::teams),
                        .team_memory_bytes = least(&Member::team_memory_bytes),
                        .one_device = std::ranges::all_of(mesh->neighbours(), shares_device),
                        .through_host = std::ranges::any_of(members, &Member::insists_on_host)};
  heritage.sibling |= std::ranges::count(members, self.process, &Member::process) > 1;
  if (rank == 0 && info.time_sliced) warn_once_of_time_slicing(members, self);
  log(LogLevel::info, "rank ", rank, " of ", size, ": ", to_string(info.backend), " device ",
      info.index, " (", info.name, "), shared by ", heritage.sharers, ", ", machine.teams,
      " teams");

  auto state =
      std::make_unique<detail::State>(std::move(device), std::move(mesh), std::move(hotline),
                                      machine, least(&Member::heap_limit), heritage);
  state->identity = members[0].nonce;
  if (heritage.sibling) {
    state->device->become_sibling(
        state->identity, rank,
        [watchdog = state->watchdog.get()](const Error& error) { watchdog->report(error); });
  }
  stopwatch.lap("memory");
  log(LogLevel::debug, "rank ", rank, " is ready: ", stopwatch.laps());
  return Communicator(std::move(state));
}

Options child_settings(const Options& options, const detail::State& parent) {
  const DeviceInfo& device = parent.device->info();
  const bool other_gpu =
      device.backend != Backend::cpu && options.device.value_or(device.index) != device.index;
  if (other_gpu || options.backend.value_or(device.backend) != device.backend) {
    fail(ErrorCode::invalid_argument,
         "options name another device, but a rank keeps its own: ", to_string(device.backend),
         " device ", device.index);
  }
  return inherit_settings(options, parent.heritage.settings);
}

}  // namespace weft
