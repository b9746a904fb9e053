#include "src/state.hpp"

#include <exception>
#include <utility>

#include "src/agreement.hpp"
#include "src/peer_access.hpp"
#include "src/settings.hpp"

namespace weft::detail {

State::State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined, const Machine& agreed,
             std::size_t heap_limit, Heritage inherited)
    : device(std::move(opened)),
      mesh(std::move(joined)),
      machine(agreed),
      heritage(std::move(inherited)),
      segments(*device, *mesh),
      heap(*device, segments, *mesh, heap_limit,
           [this] { watchdog->observe([&] { device->drain(); }); }) {
  const Index bytes = machine.mailboxes().bytes();
  add_first_segment(*device, segments, *mesh, bytes, machine.through_host);
  if (segments.through_host()) machine.go_through_host();
  const bool has_slow_links = mesh->network() != nullptr || machine.through_host;
  if (has_slow_links) depot = open_depot(*device, segments, *mesh);
  together(mesh->gatherer(), size(), [&] {
    if (machine.through_host) home = device->allocate_zeroed(bytes);
    if (has_slow_links) side_streams = {device->create_stream(), device->create_stream()};
    watchdog =
        std::make_unique<Watchdog>(*device, *mesh, machine.teams, timeout_of(heritage.settings));
  });
  std::byte* const mailbox = segments.translate({0, 0}, rank());
  peers = {.rank = mesh->place(),
           .size = machine.ranks,
           .segments = segments.table(),
           .mailbox = mailbox,
           .home = home ? home.get() : mailbox,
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
