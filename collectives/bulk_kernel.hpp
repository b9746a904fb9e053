#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/itinerary.hpp"
#include "collectives/reducers.hpp"
#include "weft/device/channel.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A team's part in a large collective: takes its pieces along the itinerary. While one turn's
/// pieces are posted, those of earlier turns are spread and fetched, so a turn costs one round.
template <LaneTeam Team>
class BulkExchange {
 public:
  /// Lives in the team's shared memory. A lane for each rank fills it, so loops only look things
  /// up.
  struct Shared {
    std::array<Declaration, max_ranks> declared;
    std::array<std::uint64_t, max_ranks> scales;
    std::array<Leg, max_ranks> posts;
    std::array<Leg, max_ranks> fetches;
    std::array<Place, max_ranks> sources;
    std::array<Place, max_ranks> destinations;
    int destination_count;
  };

  WEFT_DEVICE BulkExchange(Team team, int index, const BulkJob& job, Shared& shared)
      : team_(team),
        crew_(team),
        index_(index),
        job_(job),
        shared_(shared),
        channel_(team, index, job.peers, job.peers.segments) {}

  WEFT_DEVICE void run() {
    channel_.open();
    channel_.begin_call(job_.call.signature);
    const Way way = agree_on_way();
    if (!channel_.failed()) {
      lay_out(Itinerary(job_, index_, way, shared_.declared.data()));
      take_turns(way);
      take_leave(way);
    }
    channel_.close();
  }

 private:
  /// One piece, of whichever block.
  struct Piece {
    Spot spot;
    Index in_slot;  ///< From the start of an even round's slot.

    [[nodiscard]] WEFT_DEVICE Rows at(const Place& place) const {
      return {place.data + (place.is_slot ? in_slot : spot.row * place.pitch + spot.byte),
              place.pitch};
    }
  };

  struct PieceList {
    const Place* places;
    int count;
    Piece piece;

    [[nodiscard]] WEFT_DEVICE std::size_t size() const { return count; }
    WEFT_DEVICE Rows operator[](std::size_t i) const { return piece.at(places[i]); }
  };

  WEFT_DEVICE Way agree_on_way() {
    const PlainCall& call = job_.call;
    if (!job_.declares) {
      channel_.settle();
      return {job_, false, false};
    }
    const bool scaled = call.reduction.op == Op::premultiplied_sum;
    channel_.gather(Declaration{job_.published, call.in.pitch, call.out.pitch,
                                scaled ? wide_scale(call.reduction.scale) : 0},
                    shared_.declared);
    bool input_closed = false;
    bool output_closed = false;
    share_out(team_, job_.peers.size, [&](int peer) {
      const Declaration& declared = shared_.declared[peer];
      input_closed |= call.traffic.sends(peer) && !declared.buffers.in.valid();
      output_closed |= call.traffic.receives(peer) && !declared.buffers.out.valid();
      shared_.scales[peer] = declared.scale;
    });
    const bool inputs_open = !team_.any(input_closed);
    return {job_, inputs_open, !team_.any(output_closed)};
  }

  /// Peers are listed from the next rank on, so that not all turn to the same one at once.
  WEFT_DEVICE void lay_out(const Itinerary& itinerary) {
    const int ranks = job_.peers.size;
    spread_shape_ = itinerary.spread();
    source_count_ = itinerary.sources();
    bool ragged = false;
    const auto noting_alignment = [&](const Place& place) {
      ragged |= !Rows{place.data, spread_shape_.rows > 1 ? place.pitch : 0}.aligned();
      return place;
    };
    share_out(team_, ranks, [&](int i) {
      const int peer = job_.peers.after(i + 1);
      shared_.posts[i] = itinerary.post(peer);
      shared_.fetches[i] = itinerary.fetch(peer);
      if (spread_shape_.empty()) return;
      if (i < source_count_) shared_.sources[i] = noting_alignment(itinerary.source(i));
      shared_.destinations[i] = noting_alignment(itinerary.destination(peer));
    });
    spread_aligned_ = !team_.any(ragged);
    if (spread_shape_.empty()) return;
    if (team_.lane() == 0) {
      int count = 0;
      WEFT_NO_UNROLL
      for (int i = 0; i < ranks; ++i) {
        const Place place = shared_.destinations[i];
        if (place.data != nullptr) shared_.destinations[count++] = place;
      }
      shared_.destination_count = count;
    }
    team_.sync();
  }

  WEFT_DEVICE void take_turns(const Way& way) {
    const Index stride = Index{job_.teams} * job_.pieces.depth;
    const int lag = way.fetch_lag();
    const bool copies_locally = job_.call.traffic.relayed && job_.call.traffic.source >= 0;
    WEFT_NO_UNROLL
    for (Index first = Index{index_} * job_.pieces.depth;; first += stride) {
      WEFT_NO_UNROLL
      for (const bool posting : {true, false}) {
        if (!posting) spread(first - way.spread_lag() * stride);
        if (!(posting ? way.posts : way.fetches || copies_locally)) continue;
        travel(posting ? shared_.posts : shared_.fetches, posting ? first : first - lag * stride);
      }
      if (first + (1 - lag) * stride >= job_.pieces.count) return;
      if (lag == 0) continue;
      channel_.exchange();
      if (channel_.failed()) return;
    }
  }

  /// A rank may not finish while its peers use its buffers, unless the last round showed that they
  /// are done.
  WEFT_DEVICE void take_leave(const Way& way) {
    if (way.outputs_open) return channel_.exchange();
    if (!way.inputs_open || way.fetch_lag() > 0) return;
    team_.sync();
    channel_.greet();
    channel_.await_greetings();
    channel_.part();
  }

  /// Deals the crews a turn's pieces of a block, and calls `visit(extent, as_read, as_written)`.
  template <class Visit>
  WEFT_DEVICE void for_each_piece(Shape block, Index first, const Visit& visit) {
    const Pieces& pieces = job_.pieces;
    if (first < 0 || first >= pieces.count || block.empty()) return;
    const Mailboxes& mailboxes = job_.peers.mailboxes;
    const Index odd_set = mailboxes.slot_offset(0, 1, 0) - mailboxes.slot_offset(0, 0, 0);
    const Index read_set = channel_.round() % 2 == 0 ? 0 : odd_set;
    crew_.deal(static_cast<int>(std::min<Index>(pieces.depth, pieces.count - first)), [&](int k) {
      const Index band = pieces.per_row == pieces.count ? 0 : (first + k) / pieces.per_row;
      const Spot spot{band * pieces.rows, (first + k - band * pieces.per_row) * pieces.bytes};
      if (spot.row >= block.rows || spot.byte >= block.columns) return;
      const Extent extent{
          static_cast<int>(std::min<Index>(pieces.rows, block.rows - spot.row)),
          static_cast<int>(std::min<Index>(pieces.bytes, block.columns - spot.byte))};
      const Index in_slot = Index{k * pieces.rows} * pieces.pitch;
      visit(extent, Piece{spot, in_slot + read_set}, Piece{spot, in_slot + odd_set - read_set});
    });
  }

  WEFT_DEVICE void travel(const std::array<Leg, max_ranks>& legs, Index first) {
    WEFT_NO_UNROLL
    for (int i = 0; i < job_.peers.size; ++i) {
      const Leg& leg = legs[i];
      for_each_piece(leg.shape, first, [&](Extent extent, const Piece& read, const Piece& written) {
        copy_rows(crew_, read.at(leg.from), extent, written.at(leg.to));
      });
    }
  }

  WEFT_DEVICE void spread(Index first) {
    for_each_piece(
        spread_shape_, first, [&](Extent extent, const Piece& read, const Piece& written) {
          const PieceList from{shared_.sources.data(), source_count_, read};
          const PieceList to{shared_.destinations.data(), shared_.destination_count, written};
          const bool aligned = spread_aligned_ && extent.whole_packs();
          if (job_.call.traffic.reduces) return reduce(from, extent, to, aligned);
          if (aligned && Team::lanes > 1) return copy_aligned_rows(crew_, from[0], extent, to);
          copy_rows_to_each(crew_, from[0], extent, to);
        });
  }

  WEFT_DEVICE void reduce(const PieceList& from, Extent extent, const PieceList& to, bool aligned) {
    const auto with_own_reducer = [&](const auto& action) {
      return with_reducer(job_.call, shared_.scales.data(), action);
    };
    if (aligned && extent.rows * extent.bytes > Crew<Team>::lanes * pack_bytes) {
      with_own_reducer([&](const auto& reducer) { reduce_rows(crew_, reducer, from, extent, to); });
    } else {
      reduce_ragged_rows(crew_, with_own_reducer, from, extent, to);
    }
  }

  Team team_;
  Crew<Team> crew_;
  int index_;
  const BulkJob& job_;
  Shared& shared_;
  Channel<Team> channel_;
  Shape spread_shape_;
  int source_count_ = 0;
  bool spread_aligned_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
