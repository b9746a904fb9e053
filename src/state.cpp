#include "src/state.hpp"

#include <utility>

#include "src/agreement.hpp"

namespace weft::detail {

State::State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined, const Machine& agreed,
             std::size_t heap_limit, std::chrono::milliseconds timeout)
    : device(std::move(opened)),
      mesh(std::move(joined)),
      machine(agreed),
      segments(*device, *mesh),
      heap(segments, *mesh, heap_limit, [this] { watchdog->observe([&] { device->drain(); }); }) {
  segments.add(machine.mailboxes().bytes());
  together(mesh->gatherer(), machine.ranks,
           [&] { watchdog = std::make_unique<Watchdog>(*device, *mesh, machine.teams, timeout); });
  peers = {.rank = mesh->rank(),
           .size = machine.ranks,
           .segments = segments.table(),
           .mailbox = segments.translate({0, 0}, mesh->rank()),
           .mailboxes = machine.mailboxes(),
           .status = watchdog->status(),
           .stalls = watchdog->stalls().data()};
}

}  // namespace weft::detail
