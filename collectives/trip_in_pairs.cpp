// Each block crosses straight from its sender to its receiver.

#include "collectives/trip_writer.hpp"

namespace weft {

Trip plan_trip_in_pairs(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay) {
  const Hosts& hosts = terrain.hosts;
  const int rank = terrain.rank;
  const int ranks = hosts.ranks();
  TripWriter trip(terrain, cargo, bay);
  const Index room = trip.room_for(piece);
  const Index inboxes = trip.take_shelf(hosts.most() * room);
  std::byte* const leaving = trip.take_wire(ranks * room);
  std::byte* const arriving = trip.take_wire(ranks * room);
  const auto sent = [&](int peer) { return clipped(cargo.sent_to(peer), piece); };
  const auto received = [&](int peer) { return clipped(cargo.received_from(peer), piece); };
  const bool in_place = cargo.sent_to(rank).data == cargo.received_from(rank).data;

  trip.meet();
  const auto load = [&](bool for_neighbours) {
    for (int step = in_place ? 1 : 0; step < ranks; ++step) {
      const int peer = (rank + step) % ranks;
      if (hosts.together(rank, peer) != for_neighbours) continue;
      std::byte* const spot = for_neighbours ? trip.shelf_of(hosts.place_of(peer),
                                                             inboxes + hosts.place_of(rank) * room)
                                             : leaving + peer * room;
      trip.copy(sent(peer), TripWriter::dense(spot, sent(peer)));
    }
  };
  // Long copies for neighbours are worth a launch of their own, which the network need not await.
  const bool is_long = room >= (8 << 10);
  load(false);
  if (!is_long) load(true);
  for (int step = 1; step < ranks; ++step) {
    const int from = (rank + ranks - step) % ranks;
    const int to = (rank + step) % ranks;
    if (!hosts.together(rank, from)) {
      trip.receive(from, arriving + from * room, bytes_of(received(from)));
    }
    if (!hosts.together(rank, to)) trip.send(to, leaving + to * room, bytes_of(sent(to)));
  }
  if (is_long) load(true);
  trip.wave();
  trip.meet();
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer == rank && in_place) continue;
    trip.deliver(hosts.together(rank, peer) ? trip.own_shelf(inboxes + hosts.place_of(peer) * room)
                                            : arriving + peer * room,
                 received(peer));
  }
  return trip.finish();
}

}  // namespace weft
