#include "collectives/pathfinder.hpp"

#include <cstdint>

namespace weft {

namespace {

/// The choice of steps, which is the same on all ranks.
struct Way {
  bool loads;
  bool stores;
  bool spreads;
  bool posts;
  bool fetches;

  Way(const PlainPlan& plan, Openness open) {
    const Traffic& traffic = plan.traffic;
    const bool owned = traffic.reduces || traffic.relayed;
    const bool passed_on = traffic.relayed || !owned;
    const bool pulled = !owned && open.inputs && !(open.outputs && plan.prefers_stores);
    const bool same_for_all = !traffic.is_cut_by(Cut::receiver) && traffic.destination < 0;
    loads = pulled || (owned && open.inputs);
    stores = passed_on && open.outputs && !pulled;
    spreads = owned || (same_for_all && !pulled);
    posts = !loads && (owned || !spreads);
    fetches = passed_on && !stores;
  }
};

class Pathfinder {
 public:
  Pathfinder(const PlainPlan& plan, int rank, Openness open, bool in_place, Itinerary& path)
      : traffic_(plan.traffic), rank_(rank), way_(plan, open), in_place_(in_place), path_(path) {
    path.spread_lag = way_.posts && way_.spreads ? 1 : 0;
    path.fetch_lag = path.spread_lag + (way_.fetches && (way_.posts || way_.spreads) ? 1 : 0);
    path.tiling = path.fetch_lag > 0 ? plan.staged : plan.direct;
    path.loads_from_inputs = way_.loads;
    path.stores_to_outputs = way_.stores;
  }

  void run() {
    path_.posts = for_each_peer([&](int peer) { add_post(peer); }) / 2;
    path_.legs = path_.posts + for_each_peer([&](int peer) { add_fetch(peer); }) / 2;
    path_.sources = path_.destinations = 0;
    const bool owns = traffic_.reduces ? traffic_.receives(rank_) : traffic_.sends(rank_);
    if (!way_.spreads || !(owns || traffic_.relayed)) return;
    add_sources();
    path_.sources = count_ - path_.first_source();
    path_.destinations = for_each_peer([&](int peer) { add_destination(peer); });
  }

 private:
  /// From the next rank on, so that not all turn to the same one at once. Returns the stops added.
  template <class Visit>
  int for_each_peer(const Visit& visit) {
    const int before = count_;
    for (int peer = rank_ + 1; peer < traffic_.ranks; ++peer) visit(peer);
    for (int peer = 0; peer <= rank_; ++peer) visit(peer);
    return count_ - before;
  }

  void add(Stop::Kind kind, int rank) {
    if (rank == rank_ && kind == Stop::its_input) kind = Stop::own_input;
    if (rank == rank_ && kind == Stop::its_output) kind = Stop::own_output;
    path_.stops.at(count_++) = {kind, static_cast<std::uint8_t>(rank)};
  }

  void add_leg(Stop::Kind from, Stop::Kind to, int peer) {
    add(from, peer);
    add(to, peer);
  }

  void add_post(int peer) {
    if (!way_.posts || !traffic_.sends(rank_) || !(traffic_.relayed || traffic_.receives(peer)))
      return;
    if (peer == rank_ && (way_.spreads || in_place_)) return;
    const bool direct = !way_.spreads && (way_.stores || peer == rank_);
    add_leg(Stop::own_input, direct ? Stop::its_output : Stop::its_inbox, peer);
  }

  void add_fetch(int peer) {
    if (!traffic_.receives(rank_) || !(traffic_.relayed || traffic_.sends(peer))) return;
    const bool self = peer == rank_;
    if (traffic_.relayed && rank_ == traffic_.source) {
      // The root of a broadcast has the parts that others relay.
      if (!self && !in_place_) add_leg(Stop::own_input, Stop::own_output, peer);
    } else if (way_.fetches && path_.fetch_lag == 0) {
      if (!self || !in_place_) add_leg(Stop::its_input, Stop::own_output, peer);
    } else if (way_.fetches && !self) {
      add_leg(way_.spreads ? Stop::its_shelf : Stop::inbox, Stop::own_output, peer);
    }
  }

  /// In rank order, which is that of a reduction.
  void add_sources() {
    for (int peer = 0; peer < traffic_.ranks; ++peer) {
      if (traffic_.reduces || peer == (traffic_.relayed ? traffic_.source : rank_)) {
        add(peer == rank_ || way_.loads ? Stop::its_input : Stop::inbox, peer);
      }
    }
  }

  void add_destination(int peer) {
    const bool has_it =
        peer == traffic_.source || (peer == rank_ && !traffic_.reduces && !traffic_.relayed);
    if (peer != rank_) {
      if (way_.stores && traffic_.receives(peer) && !has_it) add(Stop::its_output, peer);
      return;
    }
    if (way_.fetches && traffic_.destination != rank_ && traffic_.ranks > 1)
      add(Stop::its_shelf, peer);
    if (traffic_.receives(peer) && !(has_it && in_place_)) add(Stop::own_output, peer);
  }

  const Traffic& traffic_;
  int rank_;
  Way way_;
  bool in_place_;
  Itinerary& path_;
  int count_ = 0;
};

}  // namespace

void find_path(const PlainPlan& plan, int rank, Openness open, bool in_place,
               Itinerary& itinerary) {
  Pathfinder(plan, rank, open, in_place, itinerary).run();
}

}  // namespace weft
