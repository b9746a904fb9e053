#include "src/state.hpp"

#include <exception>
#include <utility>

#include "src/agreement.hpp"
#include "src/bequest.hpp"
#include "src/peer_access.hpp"
#include "src/settings.hpp"

namespace weft::detail {

State::State(std::unique_ptr<Device> opened, std::unique_ptr<Mesh> joined,
             std::unique_ptr<Hotline> line, const Machine& agreed, std::size_t heap_limit,
             Heritage inherited)
    : device(std::move(opened)),
      mesh(std::move(joined)),
      hotline(std::move(line)),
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
    watchdog = std::make_unique<Watchdog>(*device, *mesh, *hotline, machine.teams,
                                          timeout_of(heritage.settings));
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
  watchdog.reset();
  // A neighbour reads the shelf after the last meeting of a call. On the CPU its mapping keeps the
  // pages, but a GPU's memory must not be freed while another process uses it.
  const bool lends_its_shelf =
      spans_hosts() && machine.backend != Backend::cpu && !machine.through_host;
  const auto all_have_gone = hotline->watch_for_the_end_of(mesh->neighbours());
  hotline.reset();
  if (lends_its_shelf) bequeath(segments.owner(depot.segment), all_have_gone);
  settle_bequests();
}

}  // namespace weft::detail
