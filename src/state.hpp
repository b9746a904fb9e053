#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "src/device.hpp"
#include "src/heap.hpp"
#include "src/machine.hpp"
#include "src/mesh.hpp"
#include "src/segments.hpp"
#include "src/watchdog.hpp"
#include "weft/device/peers.hpp"

namespace weft::detail {

/// All that a Communicator owns. The watchdog is destroyed first, and waits for work in flight.
struct State {
  /// Collective.
  State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined, const Machine& agreed,
        std::size_t heap_limit, std::chrono::milliseconds timeout);

  std::unique_ptr<Device> device;
  std::unique_ptr<Mesh> mesh;
  Machine machine;
  Segments segments;
  Heap heap;
  std::unique_ptr<Watchdog> watchdog;
  device::Peers peers{};
  std::mutex turn;  ///< Held by the call in progress.
};

/// A call's turn on a communicator, with its device current. Throws if the communicator has failed.
class Turn {
 public:
  explicit Turn(State& state) : lock_(state.turn), scope_(*state.device) {
    state.watchdog->check();
  }

 private:
  std::scoped_lock<std::mutex> lock_;
  Device::Scope scope_;
};

}  // namespace weft::detail
