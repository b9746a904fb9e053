#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "collectives/pieces.hpp"
#include "weft/device/channel.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// What a rank tells a peer at the start of a call: where that peer's blocks are in its buffers.
struct Declaration {
  BulkJob::Published blocks;
  Index in_pitch;
  Index out_pitch;
  std::uint64_t scale;
};

/// A team's part in a large collective: takes its tiles along an itinerary. While one turn's tiles
/// are posted, those of earlier turns are spread and fetched, so a turn costs one round.
template <LaneTeam Team>
class BulkExchange {
 public:
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<Declaration, max_ranks> declarations;
    std::array<std::uint64_t, max_ranks> scales;
    // For each stop. Its block has a shape only if it is in this rank's buffers.
    std::array<Place, Itinerary::most_stops> places;
    std::array<Shape, Itinerary::most_stops> shapes;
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
    const Itinerary& path = job_.itineraries[agree_on_itinerary()];
    if (!channel_.failed()) {
      find_places(path);
      take_turns(path);
    }
    if (path.loads_from_inputs) take_leave(path);
    channel_.close();
  }

 private:
  /// The row of a tile that does not exist.
  static constexpr Index beyond = Index{1} << 62;

  WEFT_DEVICE int agree_on_itinerary() {
    if (!job_.declares) {
      channel_.settle();
      return 0;
    }
    if (job_.published.out.valid() || !job_.traffic.receives(job_.peers.rank))
      channel_.check_peers();
    channel_.gather([&](int peer) { return declaration_for(peer); }, shared_.declarations);
    bool input_closed = false;
    bool output_closed = false;
    share_out(team_, job_.peers.size, [&](int peer) {
      const Declaration& declared = shared_.declarations[peer];
      input_closed |= job_.traffic.sends(peer) && !declared.blocks.in.valid();
      output_closed |= job_.traffic.receives(peer) && !declared.blocks.out.valid();
      shared_.scales[peer] = declared.scale;
    });
    const bool inputs_open = !team_.any(input_closed);
    const bool outputs_open = !team_.any(output_closed);
    return channel_.failed() ? 0 : BulkJob::choice(inputs_open, outputs_open);
  }

  [[nodiscard]] WEFT_DEVICE Declaration declaration_for(int peer) const {
    const PlainCall& call = job_.call;
    const int place = job_.traffic.place(peer);
    Declaration mine{job_.published, call.sent.pitch, call.received.pitch, 0};
    mine.blocks.in.offset += place * call.sent.step;
    mine.blocks.out.offset += place * call.received.step;
    if (call.reduction.op == Op::premultiplied_sum) mine.scale = wide_scale(call.reduction.scale);
    return mine;
  }

  WEFT_DEVICE void find_places(const Itinerary& path) {
    const Peers& peers = job_.peers;
    const Parts<Index>& tiles = path.tiling.tiles;
    const bool streams_slots = streams_into_slots(Index{tiles.rows} * tiles.bytes);
    bool ragged = false;
    share_out(team_, path.stop_count(), [&](int i) {
      const Stop stop = path.stops[i];
      const Fan& fan = stop.is_input() ? job_.call.sent : job_.call.received;
      const int place = job_.traffic.place(stop.rank);
      Rows rows{fan.at(place), fan.pitch};
      if (stop.kind >= Stop::its_input) {
        const auto [address, pitch] = find_remote(stop, path.tiling);
        rows = {peers.translate(address, stop.kind == Stop::inbox ? peers.rank : stop.rank), pitch};
      }
      const bool streams = stop.is_slot() ? streams_slots : job_.streams_output;
      shared_.places[i] = {rows.data, rows.pitch, stop.is_slot() ? 1 : 0, streams ? 1 : 0};
      shared_.shapes[i] = fan.shape(place, place == peers.size - 1);
      ragged |= i >= path.first_source() && !rows.aligned();
    });
    spread_aligned_ = !team_.any(ragged);
  }

  struct InHeap {
    HeapAddress address;
    Index pitch;
  };

  /// A slot is that of an even round.
  [[nodiscard]] WEFT_DEVICE InHeap find_remote(Stop stop, const Tiling& tiling) const {
    const Declaration& declared = shared_.declarations[stop.rank];
    if (stop.kind == Stop::its_input) return {declared.blocks.in, declared.in_pitch};
    if (stop.kind == Stop::its_output) return {declared.blocks.out, declared.out_pitch};
    const int sender = stop.kind == Stop::its_inbox ? job_.peers.rank : stop.rank;
    return {{0, job_.peers.mailboxes.slot_offset(index_, 0, sender)}, tiling.slot_pitch};
  }

  /// Stores to peers' outputs are followed by a round of their own.
  WEFT_DEVICE void take_turns(const Itinerary& path) {
    const Parts<Index>& tiles = path.tiling.tiles;
    const int lag = path.fetch_lag;
    const Index end = std::max<Index>(tiles.count, index_ + 1) + Index{lag} * job_.teams;
    Spot previous{beyond, 0};
    Spot before_that = previous;
    WEFT_NO_UNROLL
    for (Index tile = index_; tile < end; tile += job_.teams) {
      const Spot now = tile < tiles.count ? spot_of(tiles, tile) : Spot{beyond, 0};
      const Spot lagging = lag == 1 ? previous : before_that;
      spread(path, path.spread_lag == 0 ? now : previous);
      travel(path, now, lag == 0 ? now : lagging);
      finish_streaming();
      before_that = previous;
      previous = now;
      if (tile + job_.teams < end ? lag == 0 : !path.stores_to_outputs) continue;
      channel_.exchange();
      if (channel_.failed()) return;
    }
  }

  /// A rank may not finish while peers read its input, unless a round has shown that they are done.
  WEFT_DEVICE void take_leave(const Itinerary& path) {
    if (path.fetch_lag == 0 && !path.stores_to_outputs) {
      team_.sync();
      channel_.greet();
      channel_.await_greetings();
      channel_.part();
    }
    channel_.check_peers();
    channel_.settle();
  }

  template <class Count>
  WEFT_DEVICE static Spot spot_of(const Parts<Count>& parts, Count number) {
    const Count band = parts.per_row == parts.count ? 0 : number / parts.per_row;
    return {band * parts.rows, (number - band * parts.per_row) * parts.bytes};
  }

  /// A piece of one block's tile, with its place in the slots that are read and that are written.
  struct Task {
    Extent extent;
    Piece read;
    Piece written;
  };

  [[nodiscard]] WEFT_DEVICE Task task(const Tiling& tiling, const Parts<int>& pieces, int number,
                                      Shape block, Spot tile) const {
    const Spot within = spot_of(pieces, number);
    const Spot spot{tile.row + within.row, tile.byte + within.byte};
    const auto clip = [](int piece, int in_tile, Index in_block) {
      return static_cast<int>(std::clamp<Index>(in_block, 0, std::min(piece, in_tile)));
    };
    const auto row = static_cast<int>(within.row);
    const auto byte = static_cast<int>(within.byte);
    const int in_slot = row * tiling.slot_pitch + byte;
    const int odd_set = job_.peers.mailboxes.set_bytes();
    const int read_set = channel_.round() % 2 == 0 ? 0 : odd_set;
    const auto piece = [&](int set) {
      return Piece{spot.byte, static_cast<std::uint32_t>(spot.row),
                   static_cast<std::uint32_t>(in_slot + set)};
    };
    return {{clip(pieces.rows, tiling.tiles.rows - row, block.rows - spot.row),
             clip(pieces.bytes, tiling.tiles.bytes - byte, block.columns - spot.byte)},
            piece(read_set),
            piece(odd_set - read_set)};
  }

  WEFT_DEVICE void travel(const Itinerary& path, Spot posted, Spot fetched) {
    const int first = posted.row == beyond ? path.posts : 0;
    const int end = fetched.row == beyond ? path.posts : path.legs;
    crew_.deal(end - first, path.tiling.copied.count, [&](int i, int number) WEFT_INLINED {
      const int stop = 2 * (first + i);
      const bool posts = first + i < path.posts;
      const auto [extent, read, written] =
          task(path.tiling, path.tiling.copied, number, shared_.shapes[posts ? stop : stop + 1],
               posts ? posted : fetched);
      if (extent.empty()) return;
      const PieceList to{&shared_.places[stop + 1], 1, written};
      const Rows from = read.at(shared_.places[stop]);
      copy_piece(crew_, from, extent, to, from.starts_aligned() && to[0].starts_aligned());
    });
  }

  WEFT_DEVICE void spread(const Itinerary& path, Spot tile) {
    if (tile.row == beyond || path.destinations == 0) return;
    const int place = job_.traffic.place(job_.peers.rank);
    const Shape block = job_.call.sent.shape(place, place == job_.peers.size - 1);
    crew_.deal(1, path.tiling.spread.count, [&](int, int number) WEFT_INLINED {
      const auto [extent, read, written] =
          task(path.tiling, path.tiling.spread, number, block, tile);
      if (extent.empty()) return;
      const PieceList from{&shared_.places[path.first_source()], path.sources, read};
      const PieceList to{&shared_.places[path.first_destination()], path.destinations, written};
      if (!job_.traffic.reduces) return copy_piece(crew_, from[0], extent, to, spread_aligned_);
      reduce_piece(crew_, job_.call, shared_.scales.data(), from, extent, to, spread_aligned_);
    });
  }

  Team team_;
  Crew<Team> crew_;
  int index_;
  const BulkJob& job_;
  Shared& shared_;
  Channel<Team> channel_;
  bool spread_aligned_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
