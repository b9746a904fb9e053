#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/plain_job.hpp"
#include "weft/device/rows.hpp"

// Where a large collective's pieces go. Each takes up to three steps:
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
struct Place {
  std::byte* data;
  Index pitch;
  bool is_slot;
};

/// A step with one peer. It has no shape if there is nothing to do.
struct Leg {
  Place from;
  Place to;
  Shape shape;
};

/// What a rank tells its peers at the start of a call.
struct Declaration {
  BulkJob::Published buffers;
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

  WEFT_DEVICE Way(const BulkJob& job, bool all_inputs_open, bool all_outputs_open)
      : inputs_open(all_inputs_open), outputs_open(all_outputs_open) {
    const Traffic& traffic = job.call.traffic;
    if (traffic.reduces || traffic.relayed) {
      outputs_open &= traffic.relayed;
      spreads = true;
      posts = !inputs_open;
      fetches = traffic.relayed && !outputs_open;
    } else if (inputs_open && !(outputs_open && job.prefers_stores)) {
      outputs_open = false;
      fetches = true;
    } else {
      inputs_open = false;
      spreads = !traffic.is_cut_by(Cut::receiver) && traffic.destination == Traffic::everyone;
      posts = !spreads;
      fetches = !outputs_open;
    }
  }

  /// By how many rounds a step follows the first.
  [[nodiscard]] WEFT_DEVICE int spread_lag() const { return posts && spreads ? 1 : 0; }
  [[nodiscard]] WEFT_DEVICE int fetch_lag() const {
    return spread_lag() + (fetches && (posts || spreads) ? 1 : 0);
  }
};

/// Works out one rank's legs and places, for one team.
class Itinerary {
 public:
  WEFT_DEVICE Itinerary(const BulkJob& job, int team, const Way& way, const Declaration* declared)
      : job_(job),
        traffic_(job.call.traffic),
        rank_(job.peers.rank),
        team_(team),
        way_(way),
        declared_(declared) {}

  [[nodiscard]] WEFT_DEVICE Leg post(int peer) const {
    const bool wanted = (traffic_.relayed || traffic_.receives(peer)) && traffic_.sends(rank_);
    if (!way_.posts || !wanted || (way_.spreads && peer == rank_)) return {};
    const Block block = traffic_.block(rank_, peer);
    const bool direct = !way_.spreads && (way_.outputs_open || peer == rank_);
    return leg(input(rank_, block), direct ? output(peer, block) : slot(peer, rank_), block);
  }

  [[nodiscard]] WEFT_DEVICE Leg fetch(int peer) const {
    if (!traffic_.receives(rank_)) return {};
    const Block block = traffic_.block(peer, traffic_.relayed ? peer : rank_);
    const Place to = output(rank_, block);
    // The root of a broadcast has all the parts already.
    if (traffic_.relayed && rank_ == traffic_.source && peer != rank_) {
      return leg(input(rank_, block), to, block);
    }
    if (!way_.fetches || !(traffic_.relayed || traffic_.sends(peer))) return {};
    if (way_.fetch_lag() == 0) return leg(input(peer, block), to, block);
    if (peer == rank_) return {};
    return leg(way_.spreads ? slot(peer, peer) : slot(rank_, peer), to, block);
  }

  /// The shape of the block that this rank spreads.
  [[nodiscard]] WEFT_DEVICE Shape spread() const {
    const bool owns = traffic_.reduces ? traffic_.receives(rank_) : traffic_.sends(rank_);
    return way_.spreads && (traffic_.relayed || owns) ? own_block().shape : Shape{};
  }

  [[nodiscard]] WEFT_DEVICE int sources() const { return traffic_.reduces ? traffic_.ranks : 1; }

  [[nodiscard]] WEFT_DEVICE Place source(int i) const {
    const int copied = traffic_.relayed ? traffic_.source : rank_;
    const int sender = traffic_.reduces ? i : copied;
    return sender == rank_ || way_.inputs_open ? input(sender, own_block()) : slot(rank_, sender);
  }

  /// Where the spread block goes for `peer`; nowhere if its data is null. The shelf serves all
  /// peers, and so counts as the place of the next rank alone.
  [[nodiscard]] WEFT_DEVICE Place destination(int peer) const {
    const Block block = own_block();
    if (peer == rank_) {
      const Place own = output(rank_, block);
      const bool there_already = !traffic_.reduces && own.data == source(0).data;
      return traffic_.receives(rank_) && !there_already ? own : Place{};
    }
    if (way_.outputs_open) {
      return traffic_.receives(peer) && peer != traffic_.source ? output(peer, block) : Place{};
    }
    const bool shelves = way_.fetches && rank_ != traffic_.destination;
    return shelves && peer == job_.peers.after(1) ? slot(rank_, rank_) : Place{};
  }

 private:
  [[nodiscard]] WEFT_DEVICE Block own_block() const { return traffic_.block(rank_, rank_); }

  WEFT_DEVICE static Leg leg(const Place& from, const Place& to, const Block& block) {
    return {from, to, from.data == to.data ? Shape{} : block.shape};
  }

  [[nodiscard]] WEFT_DEVICE Place input(int rank, const Block& block) const {
    if (rank == rank_) return in_buffer(job_.call.in, block.in);
    const Declaration& peer = declared_[rank];
    return in_buffer({job_.peers.translate(peer.buffers.in, rank), peer.in_pitch}, block.in);
  }

  [[nodiscard]] WEFT_DEVICE Place output(int rank, const Block& block) const {
    if (rank == rank_) return in_buffer(job_.call.out, block.out);
    const Declaration& peer = declared_[rank];
    return in_buffer({job_.peers.translate(peer.buffers.out, rank), peer.out_pitch}, block.out);
  }

  WEFT_DEVICE static Place in_buffer(const Side& side, Spot start) {
    return {side.at(start), side.pitch, false};
  }

  [[nodiscard]] WEFT_DEVICE Place slot(int owner, int sender) const {
    const Peers& peers = job_.peers;
    return {peers.segments[owner] + peers.mailboxes.slot_offset(team_, 0, sender),
            job_.pieces.pitch, true};
  }

  const BulkJob& job_;
  const Traffic& traffic_;
  int rank_;
  int team_;
  const Way& way_;
  const Declaration* declared_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
