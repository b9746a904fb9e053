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
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<std::byte*, max_ranks> mailboxes;
    std::array<Rows, max_ranks> outputs;  ///< Null where staged.
    // Of the tile in hand. A lane for each rank works these out, so that loops only look them up.
    std::array<Rows, max_ranks> from;
    std::array<Rows, max_ranks> to;
    std::array<Rect, max_ranks> where;
    Rows single;
  };

  WEFT_DEVICE Courier(Team team, int index, const ExchangeJob& job, Shared& shared)
      : team_(team),
        job_(job),
        shared_(shared),
        channel_(team, index, job.peers, shared.mailboxes.data()) {}

  WEFT_DEVICE void open() {
    struct Published {
      HeapAddress address;
      Index pitch;
    };
    const Peers& peers = job_.peers;
    bool staged = false;
    share_out(team_, peers.size, [&](int peer) { shared_.mailboxes[peer] = peers.segments[peer]; });
    channel_.open();
    channel_.begin_call(job_.signature);
    channel_.exchange([&](int) { return Published{job_.out.heap, job_.out.row_pitch}; },
                      [&](int peer, const Published& out) {
                        const bool direct = out.address.valid();
                        std::byte* data = direct ? peers.translate(out.address, peer) : nullptr;
                        if (peer == peers.rank && job_.out.has_contiguous_rows())
                          data = job_.out.data;
                        shared_.outputs[peer] = {data, out.pitch};
                        staged |= !direct;
                      });
    channel_.check_peers();
    channel_.settle();
    any_staged_ = team_.any(staged);
  }

  /// When this returns, the team's tiles from all peers are in this rank's output. If any rank is
  /// staged, the last delivery's round saw to that.
  WEFT_DEVICE void close() {
    if (!any_staged_) channel_.exchange();
    channel_.close();
  }

  /// Puts a tile at the same place in every rank's output.
  WEFT_DEVICE void broadcast(const Parcel& parcel) {
    for_each_band([&](Index first, Index rows) {
      const Parcel part = band(parcel, first, rows);
      const Extent size = extent(part.where);
      if (aim_at_all(part.where, [](int) { return Rows{}; }) && part.rows.aligned()) {
        copy_aligned_rows(team_, part.rows, size, landings());
      } else {
        copy_rows_to_each(team_, part.rows, size, landings());
      }
      unstage([&](int) { return part.where; });
    });
  }

  /// Puts `parcel_for(peer)`, which may be empty, in each rank's output.
  template <class ParcelFor>
  WEFT_DEVICE void scatter(const ParcelFor& parcel_for) {
    for_each_band([&](Index first, Index rows) {
      const auto part_for = [&](int peer) { return band(parcel_for(peer), first, rows); };
      copy_to_each(part_for, [&](int peer, const Rect& where) { return landing(peer, where); });
      unstage([&](int peer) { return part_for(peer).where; });
    });
  }

  /// Copies `parcel_for(peer)` to `target(peer, where)` for each rank, from the next one on.
  template <class ParcelFor, class Target>
  WEFT_DEVICE void copy_to_each(const ParcelFor& parcel_for, const Target& target) {
    const int count = job_.peers.size;
    team_.sync();
    share_out(team_, count, [&](int i) {
      const int peer = job_.peers.after(i + 1);
      const Parcel parcel = parcel_for(peer);
      shared_.from[i] = parcel.rows;
      shared_.to[i] = target(peer, parcel.where);
      shared_.where[i] = parcel.where;
    });
    team_.sync();
    WEFT_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      copy_rows(team_, shared_.from[i], extent(shared_.where[i]), shared_.to[i]);
    }
  }

  /// Begins the delivery of a tile that fits a slot to the same place on all ranks: `landings` are
  /// then where to store it, and `sources` hold `source(rank)`. `unstage` completes it.
  /// Returns whether the landings take whole aligned packs.
  template <class Source>
  WEFT_DEVICE bool aim_at_all(const Rect& where, const Source& source) {
    bool ragged = !extent(where).whole_packs();
    team_.sync();
    share_out(team_, job_.peers.size, [&](int i) {
      const Rows to = landing(job_.peers.after(i + 1), where);
      shared_.from[i] = source(i);
      shared_.to[i] = to;
      ragged |= !to.aligned();
    });
    return !team_.any(ragged);
  }

  [[nodiscard]] WEFT_DEVICE std::span<const Rows> sources() const { return all(shared_.from); }
  [[nodiscard]] WEFT_DEVICE std::span<const Rows> landings() const { return all(shared_.to); }

  /// A list of one, in shared memory like `landings`, so that the same code reads both.
  WEFT_DEVICE std::span<const Rows> as_list(Rows rows) {
    if (team_.lane() == 0) shared_.single = rows;
    team_.sync();
    return {&shared_.single, 1};
  }

  /// Completes a delivery in which each rank was sent `where_for(rank)`.
  template <class WhereFor>
  WEFT_DEVICE void unstage(const WhereFor& where_for) {
    if (!any_staged_) return;
    channel_.exchange(where_for, [&](int peer, const Rect& at) { shared_.where[peer] = at; });
    if (job_.out.heap.valid() || channel_.failed()) return;
    const int senders = job_.peers.size - (job_.out.has_contiguous_rows() ? 1 : 0);
    WEFT_NO_UNROLL
    for (int step = 1; step <= senders; ++step) {
      const int peer = job_.peers.after(step);
      const Rect where = shared_.where[peer];
      store_output(team_, {packed(channel_.incoming(peer), where), where}, job_.out);
    }
  }

  [[nodiscard]] WEFT_DEVICE Extent extent(const Rect& where) const {
    return extent_of(where, job_.out.element_bytes);
  }

  [[nodiscard]] WEFT_DEVICE bool any_staged() const { return any_staged_; }
  [[nodiscard]] WEFT_DEVICE Team team() const { return team_; }
  [[nodiscard]] WEFT_DEVICE const ExchangeJob& job() const { return job_; }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() { return channel_; }

 private:
  /// How a staged tile lies in a slot.
  [[nodiscard]] WEFT_DEVICE Rows packed(std::byte* slot, const Rect& where) const {
    return {slot, extent(where).padded_bytes()};
  }

  [[nodiscard]] WEFT_DEVICE Rows landing(int peer, const Rect& where) const {
    const Rows output = shared_.outputs[peer];
    return output.data != nullptr ? output.from(where.row, where.column * job_.out.element_bytes)
                                  : packed(channel_.outgoing(peer), where);
  }

  [[nodiscard]] WEFT_DEVICE std::span<const Rows> all(
      const std::array<Rows, max_ranks>& table) const {
    return {table.data(), static_cast<std::size_t>(job_.peers.size)};
  }

  /// Cuts the largest parcel into bands of rows that fit a slot, if slots are in use.
  template <class Visit>
  WEFT_DEVICE void for_each_band(const Visit& visit) {
    const Extent largest = extent(all_of(job_.parcel));
    const int slot_bytes = job_.peers.mailboxes.slot_bytes;
    const int rows = any_staged_ ? slot_bytes / largest.padded_bytes() : largest.rows;
    WEFT_NO_UNROLL
    for (int first = 0; first < largest.rows && !channel_.failed(); first += rows) {
      visit(first, rows);
    }
  }

  WEFT_DEVICE static Parcel band(const Parcel& parcel, Index first, Index rows) {
    const Rect& where = parcel.where;
    return {parcel.rows.from(first, 0),
            {where.row + first, where.column, std::min(rows, where.rows - first), where.columns}};
  }

  Team team_;
  const ExchangeJob& job_;
  Shared& shared_;
  Channel<Team> channel_;
  bool any_staged_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
