#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "weft/device/channel.hpp"
#include "weft/device/exchange_job.hpp"
#include "weft/device/output.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Carries a team's tiles into the outputs of all ranks, wherever those lie.
///
/// A call opens with a round in which each rank publishes its output, which also says that it
/// is ready. A *direct* output, one in the heap, is then stored into by its peers with no further
/// round until the closing one. Any other is *staged*: tiles land in the channel's slots, with a
/// note of where they belong, and its owner moves them on after a round. All ranks know which is
/// which, so they agree on the rounds, provided that their teams make the same sequence of calls.
template <LaneTeam Team>
class Courier {
 public:
  struct Published {
    Index segment;
    Index offset;
    Index pitch;
  };

  /// Lives in the team's shared memory.
  struct Shared {
    std::array<std::byte*, max_ranks> mailboxes;
    std::array<Rows, max_ranks> outputs;  ///< Null where staged.
    // Of the tile in hand. A lane for each rank works these out, so that loops only look them up.
    std::array<Rows, max_ranks> from;
    std::array<Rows, max_ranks> to;
    union {
      std::array<Rect, max_ranks> where;
      std::array<Published, max_ranks> published;
    };
    bool any_staged;
    bool all_aligned;
  };

  WEFT_DEVICE Courier(Team team, int index, const ExchangeJob& job, const Output& out,
                      Shared& shared)
      : team_(team),
        job_(job),
        out_(out),
        shared_(shared),
        channel_(team, index, job.peers, shared.mailboxes.data()) {}

  /// A call that delivers to peers' outputs `publishes` when it first opens a channel.
  WEFT_DEVICE void open(bool publishes) {
    const Peers& peers = job_.peers;
    share_out(team_, peers.size, [&](int peer) { shared_.mailboxes[peer] = peers.segments[peer]; });
    channel_.open();
    channel_.begin_call(job_.signature);
    channel_.settle();
    if (publishes) publish();
  }

  /// When this returns, the team's tiles from all peers are in this rank's output. If any rank is
  /// staged, the last delivery's round saw to that.
  WEFT_DEVICE void close(bool delivers) {
    if (delivers && !any_staged()) channel_.exchange();
    channel_.close();
  }

  /// Puts a tile at the same place in every rank's output. No rank's is larger than `largest`.
  WEFT_DEVICE void broadcast(const Parcel& parcel, Shape largest) {
    for_each_piece(largest, [&](const Rect& piece) WEFT_INLINED {
      const Parcel part = cut(parcel, piece, out_.element_bytes);
      copy_to_all(part);
      unstage([&](int) { return part.where; });
    });
  }

  /// Puts `parcel_for(peer)`, which may be empty, in each rank's output. Its elements lie `step`
  /// bytes apart, and unless they touch, have `Bytes` each.
  template <int Bytes = 2, class ParcelFor>
  WEFT_DEVICE void scatter(const ParcelFor& parcel_for, Shape largest, Index step) {
    for_each_piece(largest, [&](const Rect& piece) WEFT_INLINED {
      const auto part_for = [&](int peer) { return cut(parcel_for(peer), piece, step); };
      copy_to_each<Bytes>(part_for, step);
      unstage([&](int peer) { return part_for(peer).where; });
    });
  }

  /// Begins the delivery of a tile that fits a slot to the same place on all ranks. `unstage`
  /// completes it.
  WEFT_DEVICE void copy_to_all(const Parcel& parcel) {
    team_.sync();
    const std::span<const Rows> all = aim_at_all(parcel.where);
    team_.sync();
    if (takes_packs(parcel.where, false) && parcel.rows.aligned()) {
      copy_aligned_rows(team_, parcel.rows, extent(parcel.where), all);
    } else {
      copy_rows_to_each(team_, parcel.rows, extent(parcel.where), all);
    }
  }

  /// Lists where such a tile is to be stored. A barrier must stand on each side. It falls to the
  /// last lanes, since the first may be busy with a signal.
  WEFT_DEVICE std::span<const Rows> aim_at_all(const Rect& where) {
    const Peers& peers = job_.peers;
    WEFT_NO_UNROLL
    for (int i = Team::lanes - 1 - team_.lane(); i < peers.size; i += Team::lanes) {
      shared_.to[i] = landing(peers.after(i + 1), where);
    }
    return {shared_.to.data(), static_cast<std::size_t>(peers.size)};
  }

  /// A list of one in the same place, so that the same code reads both.
  WEFT_DEVICE std::span<const Rows> aim_at(Rows rows) {
    if (team_.lane() == Team::lanes - 1) shared_.to[0] = rows;
    return {shared_.to.data(), 1};
  }

  /// Whether a tile can be stored as whole aligned packs: on all ranks, or in the `own` output.
  [[nodiscard]] WEFT_DEVICE bool takes_packs(const Rect& where, bool own) const {
    const bool aligned =
        own ? out_.takes_rows() && rows_at(out_, {}).aligned() : shared_.all_aligned;
    return aligned && where.column * out_.element_bytes % pack_alignment == 0 &&
           extent(where).whole_packs();
  }

  /// Completes a delivery in which each rank was sent `where_for(rank)`.
  template <class WhereFor>
  WEFT_DEVICE void unstage(const WhereFor& where_for) {
    if (!any_staged()) return;
    channel_.exchange(where_for, [&](int peer, const Rect& at) { shared_.where[peer] = at; });
    if (out_.heap.valid() || channel_.failed()) return;
    const int senders = job_.peers.size - (out_.takes_rows() ? 1 : 0);
    WEFT_NO_UNROLL
    for (int step = 1; step <= senders; ++step) {
      const int peer = job_.peers.after(step);
      const Rect where = shared_.where[peer];
      store_output(team_, {packed(channel_.incoming(peer), where), where}, out_);
    }
  }

  [[nodiscard]] WEFT_DEVICE Extent extent(const Rect& where) const {
    return extent_of(where, out_.element_bytes);
  }

  [[nodiscard]] WEFT_DEVICE bool any_staged() const { return shared_.any_staged; }
  [[nodiscard]] WEFT_DEVICE Team team() const { return team_; }
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return job_.peers; }
  [[nodiscard]] WEFT_DEVICE const Output& out() const { return out_; }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() { return channel_; }

 private:
  WEFT_DEVICE void publish() {
    const Peers& peers = job_.peers;
    const Published own{out_.heap.segment, out_.heap.offset, out_.row_pitch};
    channel_.gather([&](int) { return own; }, shared_.published);
    bool staged = false;
    bool ragged = false;
    share_out(team_, channel_.failed() ? 0 : peers.size, [&](int peer) {
      const Published& out = shared_.published[peer];
      const HeapAddress address{out.segment, out.offset};
      std::byte* data = address.valid() ? peers.translate(address, peer) : nullptr;
      if (peer == peers.rank && out_.takes_rows()) data = out_.data;
      shared_.outputs[peer] = {data, out.pitch};
      staged |= !address.valid();
      ragged |= !shared_.outputs[peer].aligned() && data != nullptr;
    });
    channel_.check_peers();
    staged = team_.any(staged);
    ragged = team_.any(ragged);
    if (team_.lane() == 0) {
      shared_.any_staged = staged;
      shared_.all_aligned = !ragged;
    }
    channel_.settle();
  }

  /// Copies `parcel_for(peer)` to its landing on each rank, from the next one on.
  template <int Bytes, class ParcelFor>
  WEFT_DEVICE void copy_to_each(const ParcelFor& parcel_for, Index step) {
    const int count = job_.peers.size;
    team_.sync();
    share_out(team_, count, [&](int i) {
      const int peer = job_.peers.after(i + 1);
      const Parcel parcel = parcel_for(peer);
      shared_.from[i] = parcel.rows;
      shared_.to[i] = landing(peer, parcel.where);
      shared_.where[i] = parcel.where;
    });
    team_.sync();
    WEFT_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      if (step == out_.element_bytes) {
        copy_rows(team_, shared_.from[i], extent(shared_.where[i]), shared_.to[i]);
      } else {
        copy_spread_rows<Bytes>(team_, shared_.from[i], step, extent(shared_.where[i]),
                                shared_.to[i]);
      }
    }
  }

  /// How a staged tile lies in a slot.
  [[nodiscard]] WEFT_DEVICE Rows packed(std::byte* slot, const Rect& where) const {
    return {slot, extent(where).padded_bytes()};
  }

  [[nodiscard]] WEFT_DEVICE Rows landing(int peer, const Rect& where) const {
    const Rows output = shared_.outputs[peer];
    return output.data != nullptr ? output.from(where.row, where.column * out_.element_bytes)
                                  : packed(channel_.outgoing(peer), where);
  }

  /// Cuts the largest parcel into pieces that fit a slot, if slots are in use.
  template <class Visit>
  WEFT_DEVICE void for_each_piece(Shape largest, const Visit& visit) {
    if (largest.empty()) return;
    constexpr int most_elements = 1 << 24;
    int columns = static_cast<int>(std::min<Index>(largest.columns, most_elements));
    int rows = static_cast<int>(largest.rows);
    if (any_staged() || largest.elements() > most_elements) {
      const int room = job_.peers.mailboxes.slot_bytes;
      columns = std::min(columns, room / out_.element_bytes);
      rows = room / extent({0, 0, 1, columns}).padded_bytes();
    }
    WEFT_NO_UNROLL
    for (Rect piece{0, 0, rows, columns}; piece.row < largest.rows && !channel_.failed();) {
      visit(piece);
      piece.column += columns;
      if (piece.column >= largest.columns) piece = {piece.row + rows, 0, rows, columns};
    }
  }

  WEFT_DEVICE static Parcel cut(const Parcel& parcel, const Rect& piece, Index step) {
    return parcel.within(piece.moved(parcel.where.row, parcel.where.column), step);
  }

  Team team_;
  const ExchangeJob& job_;
  const Output& out_;
  Shared& shared_;
  Channel<Team> channel_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
