#include "src/put_rings.hpp"

#include <vector>

#include "src/agreement.hpp"

namespace weft {

static_assert(max_job_ranks <= device::PutDesk::most_ranks);

void open_put_rings(Device& device, Segments& segments, Mesh& mesh, Depot& depot) {
  using device::PutDesk;
  const int ranks = mesh.size();
  const int self = mesh.rank();
  if (ranks == 1) return;
  // Neighbours that are far read each other's outgoing rings.
  const bool is_open = segments.through_host();
  const Index segment = is_open ? segments.add_open(PutDesk::bytes(ranks)) : -1;
  together(mesh.gatherer(), ranks, [&] {
    const auto own = is_open ? std::shared_ptr<std::byte>(segments.owner(segment),
                                                          segments.translate({segment, 0}, self))
                             : device.allocate_host_visible(PutDesk::bytes(ranks));
    const auto ring = [](std::byte* at) { return reinterpret_cast<device::PutRing*>(at); };
    std::vector<device::Contact> contacts(ranks);
    std::vector<int> elsewhere;
    for (int peer = 0; peer < ranks; ++peer) {
      device::Contact& contact = contacts[peer];
      const bool is_neighbour = mesh.hosts().together(self, peer);
      contact.place = is_neighbour ? mesh.hosts().place_of(peer) : -1;
      if (!is_neighbour) elsewhere.push_back(peer);
      if (peer == self || (is_neighbour && !is_open)) continue;
      contact.outgoing = ring(own.get() + PutDesk::outgoing(peer, ranks));
      contact.incoming =
          ring(is_neighbour ? segments.translate({segment, PutDesk::outgoing(self, ranks)}, peer)
                            : own.get() + PutDesk::incoming(peer, ranks));
    }
    const std::size_t bytes = contacts.size() * sizeof(device::Contact);
    depot.contacts = device.allocate(bytes);
    device.copy_now(contacts.data(), depot.contacts.get(), bytes);
    depot.put_desk = {own, reinterpret_cast<PutDesk*>(own.get())};
    depot.put_desk->ranks = ranks;
    if (!elsewhere.empty()) mesh.network()->forward_puts(depot.put_desk, elsewhere);
  });
}

}  // namespace weft
