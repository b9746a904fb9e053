#pragma once

#include <algorithm>

#include "weft/device/courier.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reduce.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Cuts a tile into one slice for each rank: by rows if there are enough, else by whole packs.
class Slices {
 public:
  WEFT_DEVICE Slices(const Parcel& tile, int element_bytes, int ranks)
      : tile_(tile), element_bytes_(element_bytes), by_rows_(tile.where.rows >= ranks) {
    const Extent extent = extent_of(tile.where, element_bytes);
    each_ = by_rows_ ? ceil_div(extent.rows, ranks)
                     : ceil_div(extent.bytes, ranks * pack_bytes) * pack_bytes / element_bytes;
  }

  WEFT_DEVICE Parcel operator[](int rank) const {
    const Rect& where = tile_.where;
    const int first = rank * each_;
    const int count =
        std::min(each_, static_cast<int>(by_rows_ ? where.rows : where.columns) - first);
    if (by_rows_) {
      return {tile_.rows.from(first, 0), {where.row + first, where.column, count, where.columns}};
    }
    return {tile_.rows.from(0, Index{first} * element_bytes_),
            {where.row, where.column + first, where.rows, count}};
  }

  /// The rows of the first slice, if the tile is cut by rows; else 0.
  [[nodiscard]] WEFT_DEVICE int rows_each() const { return by_rows_ ? each_ : 0; }

 private:
  Parcel tile_;
  int element_bytes_;
  bool by_rows_;
  int each_ = 0;
};

/// Sums the same tiles of every rank, in two shots: each rank collects one slice from all, reduces
/// it, and sends the result to all, or keeps it. Every link thus carries the same load for every
/// tile, and each element is computed once, so all ranks get the same bits.
///
/// A tile's second shot waits until the next tile's first, by when its slices have long arrived.
/// `with_reducer(f)` calls `f(Reducer<T>{})`, so that only the arithmetic is compiled once for each
/// type that may be chosen at run time.
template <LaneTeam Team>
class TileReduction {
 public:
  /// The caller keeps `pending` from tile to tile. It begins empty.
  WEFT_DEVICE TileReduction(Courier<Team>& courier, Parcel& pending, bool keeps)
      : courier_(courier), pending_(pending), keeps_(keeps) {}

  /// The tile, which may be empty, lends its rows as scratch until this returns. If this rank
  /// keeps its slices, `kept(tile.where)` is where the first rows of one belong.
  template <class WithReducer, class Kept>
  WEFT_DEVICE void add(const Parcel& tile, bool is_last, const WithReducer& with_reducer,
                       const Kept& kept) {
    if constexpr (CopyEngineTeam<Team>) {
      if (courier_.team().has_helpers()) return add_with_help(tile, is_last, with_reducer, kept);
    }
    // A staged output needs the slots in between, so there too nothing waits for a next tile.
    const bool flushes = is_last || courier_.any_staged();
    WEFT_NO_UNROLL
    for (Parcel next = tile; !next.where.empty() || (has_pending() && flushes); next.where = {}) {
      if (has_pending()) channel().await_signals();
      if (channel().failed()) return;
      const bool sends = !next.where.empty();
      if (sends) send_slices(next);
      if (has_pending()) {
        finish_pending(sends, with_reducer, kept);
      } else {
        signal();
      }
      pending_ = next;
    }
  }

 private:
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }
  [[nodiscard]] WEFT_DEVICE bool has_pending() const { return !pending_.where.empty(); }

  /// The same rounds, but the helpers reduce each tile, once they have handed over the next. They
  /// expect an errand for every tile, and get an empty one if they cannot store the result.
  template <class WithReducer, class Kept>
  WEFT_DEVICE void add_with_help(const Parcel& tile, bool is_last, const WithReducer& with_reducer,
                                 const Kept& kept) {
    const Team team = courier_.team();
    const Slices slices = slices_of(tile);
    // Only the engine sends without the tables that the helpers are reading.
    const bool overlaps = suits_engine(tile, slices);
    if (has_pending() && !overlaps) team.await_helpers();
    if (!channel().failed()) send_slices(tile);
    if (has_pending() && overlaps) team.await_helpers();
    signal();
    pending_ = tile;

    const Rect where = keeps_ ? kept(tile.where) : slices[peers().rank].where;
    const bool aligned =
        aim(where, [&](int peer) { return in_slot(channel().incoming(peer), where); });
    channel().await_signals();
    const bool helped = aligned && !courier_.any_staged() && !channel().failed();
    team.ask_helpers(courier_.sources(), helped ? courier_.extent(where) : Extent{}, landings());
    if (!helped && !channel().failed()) finish_pending(false, with_reducer, kept);
    if (is_last) team.await_helpers();
  }

  template <class Source>
  WEFT_DEVICE bool aim(const Rect& where, const Source& source) {
    return keeps_ ? courier_.aim_at_own(where, source) : courier_.aim_at_all(where, source);
  }

  [[nodiscard]] WEFT_DEVICE std::span<const Rows> landings() const {
    return courier_.landings().first(keeps_ ? 1 : peers().size);
  }

  [[nodiscard]] WEFT_DEVICE Slices slices_of(const Parcel& tile) const {
    return {tile, courier_.out().element_bytes, peers().size};
  }

  /// Whether slices lie in the outbox as they do in a slot, and all ranks' fit there at once.
  [[nodiscard]] WEFT_DEVICE bool suits_engine(const Parcel& tile, const Slices& slices) const {
    const int pitch = courier_.extent(tile.where).pitch();
    return tile.rows.pitch == pitch && slices.rows_each() > 0 &&
           peers().size * slices.rows_each() * pitch <= courier_.team().outbox_bytes();
  }

  [[nodiscard]] WEFT_DEVICE Rows in_slot(std::byte* slot, const Rect& slice) const {
    return {slot, courier_.extent(slice).pitch()};
  }

  [[nodiscard]] WEFT_DEVICE int bytes_of(const Parcel& slice) const {
    return static_cast<int>(slice.where.rows * slice.rows.pitch);
  }

  WEFT_DEVICE void signal() const {
    if constexpr (CopyEngineTeam<Team>) courier_.team().finish_pushes();
    channel().signal();
  }

  WEFT_DEVICE void send_slices(const Parcel& tile) {
    const Slices slices = slices_of(tile);
    if constexpr (CopyEngineTeam<Team>) {
      if (suits_engine(tile, slices)) {
        share_out(courier_.team(), peers().size, [&](int i) {
          const int owner = peers().after(i + 1);
          const Parcel slice = slices[owner];
          if (bytes_of(slice) > 0)
            courier_.team().push(slice.rows.data, channel().outgoing(owner), bytes_of(slice));
        });
        return;
      }
    }
    courier_.copy_to_each(
        [&](int owner) { return slices[owner]; },
        [&](int owner, const Rect& where) { return in_slot(channel().outgoing(owner), where); },
        courier_.out().element_bytes);
  }

  /// The next tile, if `signals`, is signalled as soon as the slots of this one are free.
  template <class WithReducer, class Kept>
  WEFT_DEVICE void finish_pending(bool signals, const WithReducer& with_reducer, const Kept& kept) {
    const Slices slices = slices_of(pending_);
    const Parcel mine = slices[peers().rank];
    const Rect where = keeps_ ? kept(pending_.where) : mine.where;
    const Rows detour = in_slot(channel().incoming(peers().rank), where);
    const bool pulled = pull_slices(slices, mine);
    const auto source = [&](int peer) {
      return pulled ? slices[peer].rows : in_slot(channel().incoming(peer), where);
    };
    const bool aligned = aim(where, source);
    if constexpr (CopyEngineTeam<Team>) {
      if (pulled) courier_.team().finish_pulls();
    }
    const bool slots_are_free = pulled && aligned;
    if (signals && slots_are_free) signal();

    // A result that cannot be stored as whole aligned packs goes by way of this rank's own slot.
    const Extent extent = courier_.extent(where);
    const std::span<const Rows> results = aligned ? landings() : courier_.as_list(detour);
    with_reducer([&](const auto& reducer) WEFT_INLINED {
      reduce_rows(courier_.team(), reducer, courier_.sources(), extent, results);
    });
    if (!aligned) {
      courier_.team().sync();
      if (keeps_ && !courier_.out().takes_rows()) {
        if (!where.empty()) merge_output(courier_.team(), {detour, where}, courier_.out());
      } else {
        copy_rows_to_each(courier_.team(), detour, extent, landings());
      }
      // For its proxy fence: the engine is the next to write that slot.
      if constexpr (CopyEngineTeam<Team>) courier_.team().finish_pushes();
    }
    if (signals && !slots_are_free) signal();
    courier_.unstage([&](int) { return where; });
  }

  /// Has the engine, if there is one, start to bring what each rank sent to where its slice lay.
  [[nodiscard]] WEFT_DEVICE bool pull_slices(const Slices& slices, const Parcel& mine) const {
    if constexpr (CopyEngineTeam<Team>) {
      if (!suits_engine(pending_, slices)) return false;
      courier_.team().vacate_outbox();
      share_out(courier_.team(), bytes_of(mine) > 0 ? peers().size : 0, [&](int peer) {
        courier_.team().pull(channel().incoming(peer), slices[peer].rows.data, bytes_of(mine));
      });
    }
    return CopyEngineTeam<Team>;
  }

  Courier<Team>& courier_;
  Parcel& pending_;  ///< Sent and signalled, but not yet reduced.
  bool keeps_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
