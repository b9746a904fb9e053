#include "weft/communicator.hpp"

#include <limits>
#include <utility>

#include "src/state.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

void require_rank(std::string_view call, int rank, int size) {
  if (rank < 0 || rank >= size) {
    fail(ErrorCode::invalid_argument, call, ": rank is ", rank, " of ", size, " ranks");
  }
}

}  // namespace

Communicator::Communicator(std::unique_ptr<detail::State> state) : state_(std::move(state)) {}
Communicator::Communicator(Communicator&&) noexcept = default;
Communicator& Communicator::operator=(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

detail::State& Communicator::state() const {
  if (!state_) fail(ErrorCode::invalid_argument, "comm has been moved from");
  return *state_;
}

int Communicator::rank() const { return state().rank(); }
int Communicator::size() const { return state().size(); }
int Communicator::teams() const { return state().machine.teams; }
const DeviceInfo& Communicator::device() const { return state().device->info(); }

std::size_t Communicator::heap_bytes() const {
  const std::scoped_lock lock(state().turn);
  return state_->heap.bytes_held();
}

Memory Communicator::allocate_bytes(std::size_t count, std::size_t element_bytes, bool symmetric) {
  const detail::Turn turn(state());
  // An overflowing size must be refused like any other that is too large: by all ranks together.
  const std::size_t most = std::numeric_limits<std::size_t>::max() / 2;
  const std::size_t bytes = count > most / element_bytes ? most : count * element_bytes;
  Memory memory;
  if (symmetric) {
    state_->watchdog->host_call(concat("allocate(count = ", count, ")"),
                                [&] { memory = state_->heap.allocate(bytes); });
  } else if (bytes > 0) {
    state_->watchdog->guard(concat("allocate_local(count = ", count, ")"),
                            [&] { memory = state_->device->allocate(bytes); });
  }
  return memory;
}

Registration Communicator::register_memory(void* pointer, std::size_t bytes) {
  const detail::Turn turn(state());
  Registration registration;
  state_->watchdog->host_call(concat("register_memory(bytes = ", bytes, ")"), [&] {
    registration = state_->heap.register_memory(static_cast<std::byte*>(pointer), bytes);
  });
  return registration;
}

Registration Communicator::register_alone(void* pointer, std::size_t bytes) {
  const detail::Turn turn(state());
  Registration registration;
  state_->watchdog->guard(concat("register_alone(bytes = ", bytes, ")"), [&] {
    registration = state_->heap.register_alone(static_cast<std::byte*>(pointer), bytes);
  });
  return registration;
}

void* Communicator::translate(const void* pointer, int rank) const {
  const std::scoped_lock lock(state().turn);
  const auto location = state_->heap.locate(pointer);
  if (!location || location->released || location->registered) {
    fail(ErrorCode::invalid_argument, "peer_pointer: pointer is in no buffer of this heap");
  }
  require_rank("peer_pointer", rank, size());
  void* const copy = state_->segments.translate(location->address, rank);
  if (copy == nullptr) {
    fail(ErrorCode::unsupported, "peer_pointer: this rank does not map rank ", rank,
         "'s memory; their path is: ", to_string(path_to(rank)));
  }
  return copy;
}

int Communicator::host_of(int rank) const {
  require_rank("host_of", rank, size());
  return state_->mesh->hosts().host_of(rank);
}

Path Communicator::path_to(int rank) const {
  require_rank("path_to", rank, size());
  if (host_of(rank) != host_of(this->rank())) return Path::network;
  return state_->machine.through_host && rank != this->rank() ? Path::host_memory : Path::direct;
}

std::string Communicator::link_to(int rank) const {
  return path_to(rank) == Path::network ? state_->mesh->network()->link_to(rank) : "";
}

OwnedStream Communicator::create_stream() const {
  const Device::Scope scope(*state().device);
  return state_->device->create_stream();
}

void Communicator::synchronize(Stream stream) const {
  const Device::Scope scope(*state().device);
  state_->watchdog->observe([&] { state_->device->synchronize(stream); });
}

void Communicator::flush() const {
  // An empty collective follows the last one, whose own stream may be gone.
  const OwnedStream stream = create_stream();
  {
    const detail::Turn turn(*state_);
    state_->device->before_collective(stream);
    state_->device->after_collective(stream);
  }
  synchronize(stream);
}

std::optional<Error> Communicator::error() const { return state().watchdog->error(); }

void Communicator::never_exit() const { state().watchdog->never_exit(); }

void Communicator::abort() const {
  state().watchdog->report(
      Error(ErrorCode::aborted, concat("the communicator was aborted on rank ", rank())));
}

void copy_bytes(const void* from, void* to, std::size_t bytes, const Communicator& comm,
                Stream stream) {
  if (bytes == 0) return;
  if (from == nullptr || to == nullptr) {
    fail(ErrorCode::invalid_argument, "copy: ", from == nullptr ? "from" : "to", " is null");
  }
  Device& device = *comm.state().device;
  const Device::Scope scope(device);
  device.copy(from, to, bytes, stream);
}

}  // namespace weft
