#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "collectives/pieces.hpp"
#include "weft/device/channel.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A team's part in a large collective: takes its tiles along the itinerary. While one turn's tiles
/// are posted, those of earlier turns are spread and fetched, so a turn costs one round.
template <LaneTeam Team>
class BulkExchange {
 public:
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<Declaration, max_ranks> declarations;
    std::array<std::uint64_t, max_ranks> scales;
    Itinerary itinerary;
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
      if (way.outputs_open) channel_.check_peers();
      lay_out(way);
      channel_.settle();
      if (!channel_.failed()) take_turns(way);
    }
    // A rank may not finish while peers read its input, unless a round has shown that they are
    // done.
    if (way.inputs_open && way.fetch_lag() == 0 && !way.outputs_open) {
      team_.sync();
      channel_.greet();
      channel_.await_greetings();
      channel_.part();
    }
    if (way.inputs_open) {
      channel_.check_peers();
      channel_.settle();
    }
    channel_.close();
  }

 private:
  /// The row of a tile that does not exist.
  static constexpr Index beyond = Index{1} << 62;

  WEFT_DEVICE Way agree_on_way() {
    if (!job_.declares) {
      channel_.settle();
      return {job_, false, false};
    }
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
    return {job_, inputs_open, !team_.any(output_closed)};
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

  WEFT_DEVICE void lay_out(const Way& way) {
    const Pathfinder finder(job_, index_, way);
    bool ragged = false;
    share_out(team_, job_.peers.size, [&](int i) {
      ragged |= !finder.add(i, shared_.declarations.data(), shared_.itinerary);
    });
    outline_ = finder.outline();
    spread_aligned_ = !team_.any(ragged);
  }

  /// Stores to peers' outputs are followed by a round of their own.
  WEFT_DEVICE void take_turns(const Way& way) {
    const Parts<Index>& tiles = job_.tiling.tiles;
    const int lag = way.fetch_lag();
    const Index end = tiles.count + Index{lag} * job_.teams;
    Spot previous{beyond, 0};
    Spot before_that = previous;
    WEFT_NO_UNROLL
    for (Index tile = index_; tile < end; tile += job_.teams) {
      const Spot now = tile < tiles.count ? spot_of(tiles, tile) : Spot{beyond, 0};
      const Spot lagging = lag == 1 ? previous : before_that;
      travel(now, lag == 0 ? now : lagging);
      spread(way.spread_lag() == 0 ? now : previous);
      finish_streaming();
      before_that = previous;
      previous = now;
      if (tile + job_.teams < end ? lag == 0 : !way.outputs_open) continue;
      channel_.exchange();
      if (channel_.failed()) return;
    }
  }

  template <class Count>
  WEFT_DEVICE static Spot spot_of(const Parts<Count>& parts, Count number) {
    const Count band = parts.per_row == parts.count ? 0 : number / parts.per_row;
    return {band * parts.rows, (number - band * parts.per_row) * parts.bytes};
  }

  /// Calls `visit(extent, as_read, as_written)` with a piece of a block's tile, unless it is empty.
  template <class Visit>
  WEFT_DEVICE void with_piece(Shape block, Spot tile, const Parts<int>& pieces, int number,
                              const Visit& visit) const {
    const Tiling& tiling = job_.tiling;
    const Spot within = spot_of(pieces, number);
    const Spot spot{tile.row + within.row, tile.byte + within.byte};
    const auto clip = [](int piece, int in_tile, Index in_block) {
      return static_cast<int>(std::clamp<Index>(in_block, 0, std::min(piece, in_tile)));
    };
    const auto row = static_cast<int>(within.row);
    const auto byte = static_cast<int>(within.byte);
    const Extent extent{clip(pieces.rows, tiling.tiles.rows - row, block.rows - spot.row),
                        clip(pieces.bytes, tiling.tiles.bytes - byte, block.columns - spot.byte)};
    if (extent.empty()) return;
    const int in_slot = row * tiling.slot_pitch + byte;
    const int odd_set = job_.peers.mailboxes.set_bytes();
    const int read_set = channel_.round() % 2 == 0 ? 0 : odd_set;
    visit(extent, Piece{spot, in_slot + read_set}, Piece{spot, in_slot + odd_set - read_set});
  }

  WEFT_DEVICE void travel(Spot posted, Spot fetched) {
    const Parts<int>& pieces = job_.tiling.copied;
    const int first = posted.row == beyond ? outline_.posts : 0;
    const int end = fetched.row == beyond ? outline_.posts : outline_.legs;
    crew_.deal(end - first, pieces.count, [&](int i, int number) {
      const Leg& leg = shared_.itinerary.legs[first + i];
      with_piece(leg.shape, first + i < outline_.posts ? posted : fetched, pieces, number,
                 [&](Extent extent, const Piece& read, const Piece& written) {
                   const Rows from = read.at(leg.from);
                   const bool aligned =
                       from.starts_aligned() && written.at(leg.to).starts_aligned();
                   copy_piece(crew_, from, extent, {&leg.to, 1, written}, aligned);
                 });
    });
  }

  WEFT_DEVICE void spread(Spot tile) {
    if (tile.row == beyond || outline_.spread.empty()) return;
    const bool reduces = job_.traffic.reduces;
    const Parts<int>& pieces = reduces ? job_.tiling.reduced : job_.tiling.copied;
    crew_.deal(1, pieces.count, [&](int, int number) {
      with_piece(outline_.spread, tile, pieces, number,
                 [&](Extent extent, const Piece& read, const Piece& written) {
                   const PieceList from{shared_.itinerary.sources.data(), outline_.sources, read};
                   const PieceList to{shared_.itinerary.destinations.data(), outline_.destinations,
                                      written};
                   if (!reduces) return copy_piece(crew_, from[0], extent, to, spread_aligned_);
                   reduce_piece(crew_, job_.call, shared_.scales.data(), from, extent, to,
                                spread_aligned_);
                 });
    });
  }

  Team team_;
  Crew<Team> crew_;
  int index_;
  const BulkJob& job_;
  Shared& shared_;
  Channel<Team> channel_;
  Outline outline_{};
  bool spread_aligned_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
