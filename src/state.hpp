#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "src/depot.hpp"
#include "src/device.hpp"
#include "src/heap.hpp"
#include "src/hotline.hpp"
#include "src/machine.hpp"
#include "src/mesh.hpp"
#include "src/segments.hpp"
#include "src/watchdog.hpp"
#include "weft/device/peers.hpp"

namespace weft::detail {

/// What a rank passes on to the communicators that are split off.
struct Heritage {
  Options settings;      ///< With the environment's filled in.
  int sharers = 1;       ///< The ranks of the whole job on its device.
  bool sibling = false;  ///< Other ranks live in its process.
};

/// All that a Communicator owns. The watchdog is destroyed first, and waits for work in flight.
struct State {
  /// Collective.
  State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined, std::unique_ptr<Hotline> line,
        const Machine& agreed, std::size_t heap_limit, Heritage inherited);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  /// Of the whole communicator. `peers` and `machine` are of this host alone.
  [[nodiscard]] int rank() const { return mesh->rank(); }
  [[nodiscard]] int size() const { return mesh->size(); }
  [[nodiscard]] bool spans_hosts() const { return depot.desks != nullptr; }

  std::unique_ptr<Device> device;
  std::unique_ptr<Mesh> mesh;
  std::unique_ptr<Hotline> hotline;
  Machine machine;
  Heritage heritage;
  Segments segments;
  Heap heap;
  Memory home;  ///< Unless the mailbox serves as that; see device::Peers.
  Depot depot;
  std::array<OwnedStream, 2> side_streams;  ///< On which data travels beside a product.
  std::unique_ptr<Watchdog> watchdog;
  device::Peers peers{};
  std::uint64_t identity = 0;  ///< The same on all ranks.
  UniqueId last_regrouping;    ///< The id by which it last met others in `shrink` or `without`.
  std::mutex turn;             ///< Held by the call in progress.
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
