#include "collectives/trip.hpp"

#include <algorithm>

#include "collectives/trip_writer.hpp"

namespace weft {

Index trip_bytes(const Hosts& hosts, Cargo::Form form, Index message_bytes) {
  // Short trains, alignment and scales get by on what this leaves of a bay.
  constexpr Index room = Depot::bay_bytes - (1 << 20);
  const Index agents = hosts.fewest();
  const Index most = hosts.most();
  Index bytes = 0;
  if (hosts.count() == 1) {
    bytes = room / (form == Cargo::whole ? 4 : most + 1);
  } else if (form == Cargo::paired) {
    bytes = std::min(room / (2 * Index{hosts.ranks()}), message_bytes);
  } else if (form == Cargo::whole) {
    // A slice may be twice its share, if it is cut by rows.
    const Index messages = hosts.count() == 2 ? 1 : hosts.count();
    bytes = agents * std::min(room / (2 * (most + 2)), messages * message_bytes);
  } else {
    Index cars = 0;
    for (int host = 0; host < hosts.count(); ++host) {
      cars += ceil_div(std::ssize(hosts.members(host)), agents);
    }
    const Index in_stretch = ceil_div(most, agents);
    const Index terms =
        form == Cargo::scattered ? (most + 1) * cars + hosts.count() * in_stretch : 2 * cars;
    bytes = std::min(room / terms, message_bytes / in_stretch);
  }
  return std::max(bytes / depot_alignment, Index{1}) * depot_alignment;
}

Trip plan_trip(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay) {
  if (terrain.hosts.count() == 1) return plan_trip_within_host(terrain, cargo, piece, bay);
  return cargo.form == Cargo::paired ? plan_trip_in_pairs(terrain, cargo, piece, bay)
                                     : plan_trip_by_train(terrain, cargo, piece, bay);
}

void add_greetings(const Terrain& terrain, Trip& trip) {
  const Hosts& hosts = terrain.hosts;
  if (hosts.place_of(terrain.rank) != 0) return;
  for (const auto kind : {device::Order::send, device::Order::receive}) {
    const int step = kind == device::Order::send ? 1 : hosts.count() - 1;
    const int peer = hosts.members((hosts.host_of(terrain.rank) + step) % hosts.count()).front();
    const auto wave = std::ranges::find_if(
        trip, [](const auto& one) { return std::holds_alternative<Wave>(one); });
    const bool has_one = std::any_of(trip.begin(), wave, [&](const auto& one) {
      const auto* posting = std::get_if<Posting>(&one);
      return posting != nullptr && posting->kind == kind && posting->message.peer == peer;
    });
    if (!has_one) trip.insert(wave, TripWriter::posting(kind, peer, terrain.depot.wire, 0));
  }
}

}  // namespace weft
