#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/plain_job.hpp"
#include "weft/device/rows.hpp"

// Where a large collective's tiles go. Each takes up to three steps:
//
//   post     from this rank's input to one peer
//   spread   from one or all inputs, reduced if from all, to several places
//   fetch    from one peer to this rank's output
//
// Where all ranks' inputs, or outputs, are *open* to their peers, a step uses them directly.
// Otherwise it uses a slot, and the next step follows a round later. What several ranks want waits
// in its owner's own slot, the *shelf*, so that it is stored only once.

namespace weft::device::inline WEFT_PLATFORM {

/// The start of a block in a buffer, or the slot of an even round.
struct alignas(16) Place {
  std::byte* data;
  Index pitch : 62;
  bool is_slot : 1 = false;
  bool streams : 1 = false;
};

/// A step with one peer. It has no shape if there is nothing to do.
struct Leg {
  Place from;
  Place to;
  Shape shape;
};

/// What a rank tells a peer at the start of a call: where that peer's blocks are in its buffers.
struct Declaration {
  BulkJob::Published blocks;
  Index in_pitch;
  Index out_pitch;
  std::uint64_t scale;
};

/// The choice of steps, which is the same on all ranks.
struct Way {
  bool inputs_open = false;
  bool outputs_open = false;
  bool spreads = false;
  bool posts = false;
  bool fetches = false;

  WEFT_DEVICE Way(const BulkJob& job, bool all_inputs_open, bool all_outputs_open) {
    const Traffic& traffic = job.traffic;
    const bool owned = traffic.reduces || traffic.relayed;
    const bool pulls = !owned && all_inputs_open && !(all_outputs_open && job.prefers_stores);
    const bool same_for_all = !traffic.is_cut_by(Cut::receiver) && traffic.destination < 0;
    inputs_open = pulls || (owned && all_inputs_open);
    outputs_open = all_outputs_open && !pulls && (traffic.relayed || !owned);
    spreads = owned || (same_for_all && !pulls);
    posts = !inputs_open && (owned || !spreads);
    fetches = !outputs_open && (traffic.relayed || !owned);
  }

  /// By how many rounds a step follows the first.
  [[nodiscard]] WEFT_DEVICE int spread_lag() const { return posts && spreads ? 1 : 0; }
  [[nodiscard]] WEFT_DEVICE int fetch_lag() const {
    return spread_lag() + (fetches && (posts || spreads) ? 1 : 0);
  }
};

/// A team's steps, in its shared memory. Peers are listed from the next rank on, so that not all
/// turn to the same one at once; the rank itself comes last.
struct Itinerary {
  std::array<Leg, 2 * max_ranks> legs;  ///< The posts, and then the fetches.
  std::array<Place, max_ranks> sources;
  std::array<Place, max_ranks + 1> destinations;
};

/// How much of the itinerary is in use.
struct Outline {
  int posts;
  int legs;
  int sources;
  int destinations;
  Shape spread;
};

/// Works out one rank's itinerary, for one team.
class Pathfinder {
 public:
  WEFT_DEVICE Pathfinder(const BulkJob& job, int team, const Way& way)
      : job_(job), traffic_(job.traffic), rank_(job.peers.rank), team_(team), way_(way) {
    const int ranks = job.peers.size;
    const bool owns =
        traffic_.relayed || (traffic_.reduces ? traffic_.receives(rank_) : traffic_.sends(rank_));
    const int to_peers = traffic_.destination >= 0
                             ? (rank_ == traffic_.destination ? 0 : 1)
                             : ranks - (sends_alone(rank_) || traffic_.source < 0 ? 1 : 2);
    // The root of a broadcast copies the parts that others relay from its own input.
    const bool fetches =
        traffic_.receives(rank_) && (way.fetches || (traffic_.relayed && sends_alone(rank_)));
    const bool shelves = way.fetches && to_peers > 0;
    peer_destinations_ = way.outputs_open ? to_peers : (shelves ? 1 : 0);
    keeps_ = traffic_.receives(rank_) &&
             (traffic_.reduces || !traffic_.sends(rank_) ||
              job.call.sent.at(place(rank_)) != job.call.received.at(place(rank_)));
    outline_.posts = way.posts && traffic_.sends(rank_) ? ranks - (way.spreads ? 1 : 0) : 0;
    outline_.legs = outline_.posts + (fetches ? ranks - (way.spreads || way.posts ? 1 : 0) : 0);
    outline_.sources = traffic_.reduces ? ranks : 1;
    outline_.destinations = peer_destinations_ + (keeps_ ? 1 : 0);
    outline_.spread = way.spreads && owns ? shape(job.call.sent, rank_) : Shape{};
  }

  [[nodiscard]] WEFT_DEVICE const Outline& outline() const { return outline_; }

  /// Fills in all that concerns the ith rank of the list. Says whether its places in the spread
  /// are aligned.
  WEFT_DEVICE bool add(int i, const Declaration* declarations, Itinerary& itinerary) const {
    const Peers& peers = job_.peers;
    const PlainCall& call = job_.call;
    const int peer = peers.after(i + 1);
    const bool self = peer == rank_;
    const Place for_peer{call.sent.at(place(peer)), call.sent.pitch};
    const Place from_peer{call.received.at(place(peer)), call.received.pitch, false,
                          job_.streams_output};
    const Declaration& declared = declarations[peer];
    Place its_input = for_peer;
    Place its_output = from_peer;
    if (!self && way_.inputs_open && traffic_.sends(peer)) {
      its_input = {peers.translate(declared.blocks.in, peer), declared.in_pitch};
    }
    if (!self && way_.outputs_open && traffic_.receives(peer)) {
      its_output = {peers.translate(declared.blocks.out, peer), declared.out_pitch, false,
                    job_.streams_output};
    }
    std::byte* const its_mailbox = peers.segments[peer];
    const Place inbox = slot(peers.mailbox, peer);

    if (i < outline_.posts) {
      const bool direct = !way_.spreads && (way_.outputs_open || self);
      itinerary.legs[i] = leg(for_peer, direct ? its_output : slot(its_mailbox, rank_),
                              traffic_.relayed || traffic_.receives(peer), shape(call.sent, peer));
    }
    if (outline_.posts + i < outline_.legs) {
      const Place waiting = way_.spreads ? slot(its_mailbox, peer) : inbox;
      const Place remote = way_.fetch_lag() == 0 ? its_input : waiting;
      itinerary.legs[outline_.posts + i] =
          leg(traffic_.relayed && sends_alone(rank_) ? for_peer : remote, from_peer,
              traffic_.relayed || traffic_.sends(peer), shape(call.received, peer));
    }

    bool aligned = true;
    const auto list = [&](Place& entry, const Place& value) {
      entry = value;
      aligned &= Rows{value.data, value.pitch}.aligned();
    };
    if (traffic_.reduces || peer == (traffic_.relayed ? traffic_.source : rank_)) {
      list(itinerary.sources[traffic_.reduces ? peer : 0],
           self || way_.inputs_open ? its_input : inbox);
    }
    if (self && keeps_) list(itinerary.destinations[peer_destinations_], its_output);
    if (self && !way_.outputs_open && peer_destinations_ > 0)
      list(itinerary.destinations[0], inbox);
    if (!self && way_.outputs_open && traffic_.receives(peer) && !sends_alone(peer)) {
      list(itinerary.destinations[traffic_.destination >= 0 ? 0 : i - roots_before(i)], its_output);
    }
    return aligned;
  }

 private:
  [[nodiscard]] WEFT_DEVICE bool sends_alone(int rank) const { return rank == traffic_.source; }
  [[nodiscard]] WEFT_DEVICE int place(int rank) const { return traffic_.place(rank); }

  /// Whether a broadcast's root is among the first i of the list.
  [[nodiscard]] WEFT_DEVICE int roots_before(int i) const {
    const int steps = traffic_.source - rank_ + (traffic_.source > rank_ ? 0 : job_.peers.size);
    return traffic_.source >= 0 && steps <= i ? 1 : 0;
  }

  [[nodiscard]] WEFT_DEVICE Shape shape(const Fan& fan, int rank) const {
    return fan.shape(place(rank), place(rank) == job_.peers.size - 1);
  }

  WEFT_DEVICE static Leg leg(const Place& from, const Place& to, bool wanted, Shape shape) {
    return {from, to, wanted && from.data != to.data ? shape : Shape{}};
  }

  [[nodiscard]] WEFT_DEVICE Place slot(std::byte* mailbox, int sender) const {
    return {mailbox + job_.peers.mailboxes.slot_offset(team_, 0, sender), job_.tiling.slot_pitch,
            true, streams_into_slots};
  }

  const BulkJob& job_;
  const Traffic& traffic_;
  int rank_;
  int team_;
  const Way& way_;
  Outline outline_{};
  int peer_destinations_ = 0;
  bool keeps_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
