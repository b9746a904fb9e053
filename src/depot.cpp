#include "src/depot.hpp"

#include "src/agreement.hpp"
#include "src/put_rings.hpp"

namespace weft {

Depot open_depot(Device& device, Segments& segments, Mesh& mesh) {
  Network* const network = mesh.network();
  const bool shelf_on_gpu = device.info().backend != Backend::cpu && !segments.through_host();
  Depot depot;
  depot.wire_is_open = network != nullptr && (!shelf_on_gpu || network->reaches_gpu());
  const Index segment = segments.add_open(Depot::bytes * (depot.wire_is_open ? 2 : 1));
  depot.segment = segment;
  for (const int rank : mesh.neighbours()) {
    depot.shelves.push_back(segments.translate({segment, 0}, rank));
  }
  together(mesh.gatherer(), mesh.size(), [&] {
    if (network == nullptr) {
      depot.own_wire = device.allocate(Depot::bytes);
      depot.wire = depot.own_wire.get();
      return;
    }
    Network::Wire wire{nullptr, Depot::bytes};
    if (depot.wire_is_open) {
      wire.memory = {segments.owner(segment),
                     segments.translate({segment, Depot::bytes}, mesh.rank())};
    } else {
      wire.memory = device.allocate_host_visible(Depot::bytes);
    }
    const std::shared_ptr<std::byte> desk =
        device.allocate_host_visible(network->proxies() * sizeof(device::Desk));
    depot.wire = wire.memory.get();
    depot.desks = reinterpret_cast<device::Desk*>(desk.get());
    network->attend({desk, depot.desks}, wire);
  });
  open_put_rings(device, segments, mesh, depot);
  return depot;
}

}  // namespace weft
