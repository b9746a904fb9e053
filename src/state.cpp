#include "src/state.hpp"

#include <exception>
#include <utility>

#include "src/agreement.hpp"
#include "src/settings.hpp"

namespace weft::detail {

State::State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined, const Machine& agreed,
             std::size_t heap_limit, const Heritage& inherited)
    : device(std::move(opened)),
      mesh(std::move(joined)),
      machine(agreed),
      heritage(inherited),
      segments(*device, *mesh),
      heap(*device, segments, *mesh, heap_limit,
           [this] { watchdog->observe([&] { device->drain(); }); }) {
  segments.add(machine.mailboxes().bytes());
  const auto timeout = timeout_of(heritage.settings);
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

State::~State() {
  // The thread that unwinds may be the very one whose launch this rank's kernel is waiting for.
  if (heritage.sibling && std::uncaught_exceptions() > 0) {
    watchdog->report(Error(ErrorCode::aborted, "an exception has ended the communicator"));
  }
}

void State::fail_call(std::string_view call, const Error& cause) const {
  const Error error(cause.code(), concat(call, ": ", cause.what()));
  if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::out_of_memory) {
    watchdog->report(error);
    watchdog->check();
  }
  throw Error(error);
}

}  // namespace weft::detail
