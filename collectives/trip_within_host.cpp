// The trips of fused operations through host memory. What a rank sends itself stays on its device.

#include "collectives/trip_writer.hpp"

namespace weft {

Trip plan_trip_within_host(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay) {
  const int rank = terrain.rank;
  const int ranks = terrain.hosts.ranks();
  const auto share_of = [&](int peer) {
    return cargo.form == Cargo::whole ? slice_of(piece, peer, ranks) : piece;
  };
  const auto sent = [&](int peer) { return clipped(cargo.sent_to(peer), share_of(peer)); };
  const auto received = [&](int peer) {
    return clipped(cargo.received_from(peer), share_of(peer));
  };

  TripWriter trip(terrain, cargo, bay);
  const Index room = trip.room_for(share_of(0));
  const Index inboxes = trip.take_shelf(ranks * room);
  const Index shown = trip.take_shelf(room);  // What all others take from this rank.
  std::byte* const own = trip.take_wire(room);

  trip.copy(sent(rank), TripWriter::dense(own, sent(rank)));
  if (cargo.form == Cargo::gathered) {
    trip.copy(sent(rank), TripWriter::dense(trip.own_shelf(shown), sent(rank)));
  }
  for (int step = 1; step < ranks && cargo.form != Cargo::gathered; ++step) {
    const int peer = (rank + step) % ranks;
    trip.copy(sent(peer),
              TripWriter::dense(trip.shelf_of(peer, inboxes + rank * room), sent(peer)));
  }
  trip.wave();
  if (cargo.reduces()) {
    trip.fold({trip.own_shelf(inboxes), room, ranks, rank, TripWriter::dense(own, sent(rank))}, own,
              Op::sum, 1, cargo.form == Cargo::whole ? trip.own_shelf(shown) : nullptr);
    trip.wave();
  }
  trip.deliver(own, received(rank));
  for (int step = 1; step < ranks && cargo.form != Cargo::scattered; ++step) {
    const int peer = (rank + step) % ranks;
    trip.deliver(cargo.form == Cargo::paired ? trip.own_shelf(inboxes + peer * room)
                                             : trip.shelf_of(peer, shown),
                 received(peer));
  }
  trip.pause();  // A rank that receives nothing must stay for this round too.
  return trip.finish();
}

}  // namespace weft
