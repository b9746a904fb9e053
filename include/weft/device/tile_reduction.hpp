#pragma once

#include <algorithm>
#include <cstddef>

#include "weft/device/courier.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/slot_sums.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Cuts a tile into one slice for each rank: by rows if there are enough, else by whole packs.
class Slices {
 public:
  WEFT_DEVICE Slices(const Parcel& tile, int element_bytes, int ranks)
      : tile_(tile), element_bytes_(element_bytes), by_rows_(tile.where.rows >= ranks) {
    const Extent extent = extent_of(tile.where, element_bytes);
    const int units = by_rows_ ? extent.rows : extent.padded_bytes() / pack_bytes;
    each_ = static_cast<int>(ceil_div<unsigned>(units, ranks));
    if (!by_rows_) each_ *= element_bytes == 2 ? pack_bytes / 2 : pack_bytes / 4;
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

  [[nodiscard]] WEFT_DEVICE bool by_rows() const { return by_rows_; }

 private:
  Parcel tile_;
  int element_bytes_;
  bool by_rows_;
  int each_ = 0;
};

/// This rank's slice of a tile that has been sent and signalled, but not yet reduced.
struct PendingSlice {
  bool exists = false;
  // Where its sums belong. A Rect would take twice the registers.
  int row = 0;
  int column = 0;
  int rows = 0;
  int columns = 0;

  [[nodiscard]] WEFT_DEVICE Rect where() const { return {row, column, rows, columns}; }
};

/// Sums the same tiles of every rank, in two shots: each rank collects one slice from all, reduces
/// it, and sends the result to all, or keeps it. Every link thus carries the same load for every
/// tile, and each element is computed once, so all ranks get the same bits.
///
/// `with_reducer(f)` calls `f(Reducer<T>{})`, so that only the arithmetic is compiled once for each
/// type that may be chosen at run time.
template <LaneTeam Team>
class TileReduction {
 public:
  /// The caller keeps `pending` from tile to tile.
  WEFT_DEVICE TileReduction(Courier<Team>& courier, PendingSlice& pending, bool keeps)
      : courier_(courier), pending_(pending), keeps_(keeps) {}

  /// If it `lags`, the tile's second shot waits until the next tile's first, by when its slices
  /// have long arrived; ranks may differ in that. `place(slice)` is where the first rows of this
  /// rank's slice belong. The tile, which may be empty, lends its outbox until this returns.
  template <class Place, class WithReducer>
  WEFT_DEVICE void add(const Parcel& tile, bool lags, const Place& place,
                       const WithReducer& with_reducer) {
    WEFT_NO_UNROLL
    for (bool sends = !tile.where.empty(); sends || pending_.exists; sends = false) {
      if (pending_.exists) channel().await_signals();
      if (channel().failed()) return;
      const Rect next = sends ? place(send_slices(tile)) : Rect{};
      const Rect where = pending_.where();
      Slots slots{channel().incoming(0), peers().mailboxes.slot_bytes, peers().size,
                  courier_.extent(where)};
      const Rows detour = slots[peers().rank];
      const bool aligned = courier_.takes_packs(where, keeps_);
      if (pending_.exists) aim(where, aligned, detour);
      // The next tile is signalled as soon as the slots of this one are free.
      const bool signals_first = pull(slots, tile.rows.data) && aligned;
      WEFT_NO_UNROLL
      for (int turn = 0; turn < 2; ++turn) {
        if (sends && signals_first == (turn == 0)) channel().signal();
        if (turn == 0 && pending_.exists) reduce(slots, where, aligned, detour, with_reducer);
      }
      pending_ = {sends, static_cast<int>(next.row), static_cast<int>(next.column),
                  static_cast<int>(next.rows), static_cast<int>(next.columns)};
      // A staged output needs the slots in between.
      if (lags && (keeps_ || !courier_.any_staged())) return;
    }
  }

 private:
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }

  [[nodiscard]] WEFT_DEVICE Rows in_slot(std::byte* slot, const Rect& slice) const {
    return {slot, courier_.extent(slice).pitch()};
  }

  /// Returns this rank's.
  WEFT_DEVICE Rect send_slices(const Parcel& tile) const {
    const Team team = courier_.team();
    const Slices slices(tile, courier_.out().element_bytes, peers().size);
    if constexpr (CopyEngineTeam<Team>) {
      // Slices that lie in the outbox as they do in a slot take one push each.
      if (slices.by_rows() && tile.rows.pitch == courier_.extent(tile.where).pitch()) {
        share_out(team, peers().size, [&](int i) {
          const int owner = peers().after(i + 1);
          const Parcel slice = slices[owner];
          const int bytes = static_cast<int>(slice.where.rows) * static_cast<int>(tile.rows.pitch);
          if (bytes > 0) team.push(slice.rows.data, channel().outgoing(owner), bytes);
        });
        return slices[peers().rank].where;
      }
    }
    WEFT_NO_UNROLL
    for (int step = 1; step <= peers().size; ++step) {
      const int owner = peers().after(step);
      const Parcel slice = slices[owner];
      copy_rows(team, slice.rows, courier_.extent(slice.where),
                in_slot(channel().outgoing(owner), slice.where));
    }
    return slices[peers().rank].where;
  }

  /// A result that cannot be stored as whole aligned packs takes a detour by this rank's own slot.
  WEFT_DEVICE void aim(const Rect& where, bool aligned, Rows detour) const {
    if (aligned && !keeps_) return courier_.aim_at_all(where);
    courier_.aim_at(aligned ? rows_at(courier_.out(), where) : detour);
  }

  /// Has the engine, if there is one, bring the slots into the outbox, and says whether it did. It
  /// has a barrier.
  WEFT_DEVICE bool pull(Slots& slots, std::byte* outbox) const {
    const Team team = courier_.team();
    if constexpr (CopyEngineTeam<Team>) {
      const int bytes = slots.bytes_each();
      if (!slots.extent.empty() && slots.count * bytes <= team.outbox_bytes()) {
        team.vacate_outbox();
        team.sync();
        share_out(team, slots.count,
                  [&](int i) { team.pull(slots[i].data, outbox + Index{i} * bytes, bytes); });
        team.finish_pulls();
        slots = {outbox, bytes, slots.count, slots.extent};
        return true;
      }
    }
    team.sync();
    return false;
  }

  template <class WithReducer>
  WEFT_DEVICE void reduce(const Slots& slots, const Rect& where, bool aligned, Rows detour,
                          const WithReducer& with_reducer) const {
    with_reducer([&](const auto& reducer) WEFT_INLINED {
      sum_slots(courier_.team(), reducer, slots,
                courier_.landings(aligned && !keeps_ ? peers().size : 1));
    });
    if (__builtin_expect(aligned ? 0 : 1, 0) != 0) {
      courier_.team().sync();
      if (keeps_) return store_output(courier_.team(), {detour, where}, courier_.out());
      courier_.copy_to_all({detour, where});
    }
    if (!keeps_) courier_.unstage([&](int) { return where; });
  }

  Courier<Team>& courier_;
  PendingSlice& pending_;
  bool keeps_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
