#pragma once

#include <variant>
#include <vector>

#include "collectives/cargo.hpp"
#include "collectives/host_tree.hpp"
#include "collectives/relay_job.hpp"
#include "src/depot.hpp"
#include "src/hosts.hpp"

// How collectives cross hosts. A *trip* takes the same piece of every block all the way. These are
// pure functions.

namespace weft {

/// Neighbours wait for each other, and then see all that the others have hauled.
struct Meeting {};
/// The hauls that follow may use the results of those before.
struct Pause {};
/// The postings since the last wave travel together, and what follows waits for them. Other trips
/// go on meanwhile. On one host, there is a meeting before a trip and at each wave instead.
struct Wave {};

/// All ranks' trips have equally many waves, and neighbours' the same meetings between them.
using Trip = std::vector<std::variant<Haul, Posting, Meeting, Pause, Wave>>;

/// Where a rank stands.
struct Terrain {
  const Hosts& hosts;
  int rank;
  const Depot& depot;
  HostTree tree{hosts.count()};
};

/// The most bytes of a block that one trip takes. Beyond `message_bytes`, messages would gain less
/// than the overlap of trips loses.
Index trip_bytes(const Hosts& hosts, Cargo::Form form, Index message_bytes);

Trip plan_trip(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay);

// Its three cases. The last is for one host, whose shelves are slow and whose wire is fast.
Trip plan_trip_by_train(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay);
Trip plan_trip_in_pairs(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay);
Trip plan_trip_within_host(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay);

/// Makes the first wave pass round the ring of hosts, so that some rank notices if calls disagree.
void add_greetings(const Terrain& terrain, Trip& trip);

}  // namespace weft
