#include "nccl/windows.hpp"

#include <algorithm>
#include <utility>

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/group.hpp"
#include "nccl/handles.hpp"

namespace weft::nccl {

namespace {

/// NCCL takes a null pointer for an empty range.
std::span<std::byte> range(void* start, std::size_t bytes) {
  return {static_cast<std::byte*>(start), start != nullptr ? bytes : 0};
}

Result deregister(std::string_view function, Comm* handle, const Window* window) {
  return guarded(function, [&] {
    const auto comm = find(handle);
    if (window != nullptr) comm->windows.remove(window);
  });
}

}  // namespace

Window* Windows::add(std::span<std::byte> memory) {
  const std::scoped_lock lock(mutex_);
  return &windows_.emplace_back(Window{memory});
}

void Windows::share(const Window* window, Communicator& communicator) {
  share_by(&Communicator::register_memory, window, communicator);
}

void Windows::share_alone(const Window* window, Communicator& communicator) {
  const auto failure =
      failure_of([&] { share_by(&Communicator::register_alone, window, communicator); });
  if (failure && failure->code() != ErrorCode::invalid_argument) throw Error(*failure);
}

void Windows::share_by(decltype(&Communicator::register_memory) make, const Window* window,
                       Communicator& communicator) {
  std::unique_lock lock(mutex_);
  const std::span<std::byte> memory = locate(window)->memory;
  // NCCL lets windows overlap and Weft does not, but the peers still need this rank in the call.
  const bool shares = !memory.empty() && !overlaps_shared(memory);
  lock.unlock();
  Registration registration =
      shares ? (communicator.*make)(memory.data(), memory.size()) : (communicator.*make)(this, 0);
  lock.lock();
  *locate(window) = {memory, std::move(registration), shares};
}

void Windows::remove(const Window* window) {
  const std::scoped_lock lock(mutex_);
  windows_.erase(locate(window));
}

void Windows::unshare_all() {
  const std::scoped_lock lock(mutex_);
  for (Window& window : windows_) window = {window.memory};
}

std::list<Window>::iterator Windows::locate(const Window* window) {
  const auto found =
      std::ranges::find_if(windows_, [&](const Window& other) { return &other == window; });
  require(found != windows_.end(), "the handle is not registered with this communicator");
  return found;
}

bool Windows::overlaps_shared(std::span<std::byte> memory) const {
  return std::ranges::any_of(windows_, [&](const Window& other) {
    return other.shared && other.memory.data() < memory.data() + memory.size() &&
           memory.data() < other.memory.data() + other.memory.size();
  });
}

Result ncclCommRegister(Comm* handle, void* start, std::size_t bytes, Window** made) {
  return guarded(__func__, [&] {
    const auto comm = find(handle);
    const auto communicator = comm->communicator();
    Window*& window = output(made);
    window = comm->windows.add(range(start, bytes));
    comm->windows.share_alone(window, *communicator);
  });
}

Result ncclCommWindowRegister(Comm* handle, void* start, std::size_t bytes, Window** made,
                              int /*flags*/) {
  return guarded(__func__, [&] {
    const auto comm = find(handle);
    output(made) = nullptr;
    Window* const window = *made = comm->windows.add(range(start, bytes));
    const auto share = [comm, window] { comm->windows.share(window, *comm->communicator()); };
    const auto undo = [comm, window, made] {
      comm->windows.remove(window);
      *made = nullptr;
    };
    // Even on a non-blocking communicator: PyTorch takes "in progress" for a failure here.
    return perform({.comm = comm, .job = share, .undo = undo, .waits = true});
  });
}

Result ncclCommDeregister(Comm* handle, Window* window) {
  return deregister(__func__, handle, window);
}

Result ncclCommWindowDeregister(Comm* handle, Window* window) {
  return deregister(__func__, handle, window);
}

}  // namespace weft::nccl
