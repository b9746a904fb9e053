// The library's side of launching what users have compiled.

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "collectives/arguments.hpp"
#include "collectives/kernels.hpp"
#include "collectives/submit.hpp"
#include "weft/device/launch_job.hpp"

namespace weft::detail {

namespace {

int far_ranks(const State& state) {
  return state.size() - (state.machine.through_host ? 1 : state.machine.ranks);
}

/// A block for each channel. On a GPU the porter takes one of the rank's share of SMs.
int most_blocks(const State& state) {
  const bool yields_one = far_ranks(state) > 0 && state.machine.backend != Backend::cpu;
  return std::max(state.machine.teams - (yields_one ? 1 : 0), 1);
}

/// The device is current.
void load_once(const UserCode& code, const DeviceInfo& device) {
  if (code.backend != device.backend) {
    fail(ErrorCode::unsupported, code.name, " was compiled for the ", to_string(code.backend),
         " back end, but the communicator's is ", to_string(device.backend),
         "; compile it for that, or set WEFT_BACKEND");
  }
  kernels_for(device);  // They could not be loaded once this spins.
  static std::mutex mutex;
  static std::set<std::pair<std::uintptr_t, int>> loaded;
  const std::pair key(reinterpret_cast<std::uintptr_t>(code.load), device.index);
  const std::scoped_lock lock(mutex);
  if (loaded.contains(key)) return;
  code.load(code.name, device);
  loaded.insert(key);
}

void require_direct_paths(std::string_view name, const Communicator& comm) {
  for (int peer = 0; peer < comm.size(); ++peer) {
    if (comm.path_to(peer) == Path::direct) continue;
    fail(ErrorCode::unsupported, name,
         " takes a Block, which addresses all ranks' memory, but the ", "path from rank ",
         comm.rank(), " to rank ", peer, " is: ", to_string(comm.path_to(peer)),
         "; take a FarBlock, which has only put, signal, wait and barrier, or split the ",
         "communicator");
  }
}

}  // namespace

std::string_view name_of(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = readable ? readable.get() : type.name();
  // Kernels often lie in one, and it tells a reader nothing.
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(unnamed)) != std::string::npos;) {
    name.erase(at, unnamed.size());
  }
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;  // Watchdogs may outlive static objects.
  const std::scoped_lock lock(mutex);
  return *names->insert(std::move(name)).first;
}

void load_code(const UserCode& code, const Communicator& comm) {
  const Turn turn(comm.state());
  load_once(code, comm.device());
}

int resident_blocks(const Communicator& comm) { return most_blocks(comm.state()); }

void launch_code(const UserCode& code, device::Reach reach, std::optional<int> blocks,
                 Communicator& comm, Stream stream,
                 const std::function<void(const device::LaunchJob&)>& start) {
  State& state = comm.state();
  const Turn turn(state);
  const Arguments check(code.name, state);
  check.require(!in_group(), "cannot be launched in a group");
  const int most = most_blocks(state);
  const int count = blocks.value_or(most);
  check.require(count >= 1 && count <= most, "blocks is ", count, "; expected 1 to ", most,
                ", which are resident together (WEFT_TEAMS)");
  if (reach == device::Reach::direct && far_ranks(state) > 0) require_direct_paths(code.name, comm);
  load_once(code, comm.device());

  const device::LaunchJob job{
      .exchange = {state.peers, state.watchdog->record({.name = code.name, .plan = {count, 0}})},
      .rank = state.rank(),
      .ranks = state.size(),
      .blocks = count,
      .far_ranks = far_ranks(state),
      .slot_bytes = device::PutRing::slot_bytes(state.size()),
      .contacts = reinterpret_cast<device::Contact*>(state.depot.contacts.get()),
      .desk = state.depot.put_desk.get()};
  launch_collective(state, stream, [&] {
    if (Network* const network = state.mesh->network()) {
      state.device->is_capturing() ? network->expect_replays(0) : network->expect(0, 1);
    }
    start(job);
  });
}

device::HeapAddress heap_address(const void* pointer, const Communicator& comm) {
  if (pointer == nullptr) return {};  // That of an empty buffer.
  State& state = comm.state();
  const std::scoped_lock lock(state.turn);
  const auto location = state.heap.locate(pointer);
  Arguments("symmetric", state)
      .require(location && !location->released && !location->registered,
               "pointer is in no buffer of this heap; take it from Communicator::allocate");
  return location->address;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace weft::detail
