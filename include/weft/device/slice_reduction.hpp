#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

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
    if (!by_rows_) each_ *= pack_bytes >> lowest_bit(element_bytes);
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

/// Sums the same tile of every rank, in two shots: each rank collects one slice from all, reduces
/// it, and sends the result to all, or keeps it. Every link thus carries the same load for every
/// tile, and each element is computed once, so all ranks get the same bits.
template <LaneTeam Team>
class SliceReduction {
 public:
  /// The tile lends its outbox as scratch.
  WEFT_DEVICE SliceReduction(Courier<Team>& courier, const Parcel& tile, bool keeps)
      : courier_(courier),
        tile_(tile),
        slices_(tile, courier.out().element_bytes, peers().size),
        keeps_(keeps) {}

  [[nodiscard]] WEFT_DEVICE Rect slice_of(int rank) const { return slices_[rank].where; }
  [[nodiscard]] WEFT_DEVICE Rect own_slice() const { return slice_of(peers().rank); }

  /// The first rows of this rank's slice belong at `where`. `with_reducer(f)` calls
  /// `f(Reducer<T>{})`, so that only the arithmetic is compiled once for each type.
  template <class WithReducer>
  WEFT_DEVICE void run(const Rect& where, const WithReducer& with_reducer) const {
    if (channel().failed()) return;
    send_slices();
    finish(where, with_reducer);
  }

  /// A team without a copy engine may cut slices in its own way, and copy them here itself.
  [[nodiscard]] WEFT_DEVICE Rows slot_at(int owner, const Rect& slice) const {
    return in_slot(channel().outgoing(owner), slice);
  }

  /// The rest of `run`, once slices have been sent.
  template <class WithReducer>
  WEFT_DEVICE void finish(const Rect& where, const WithReducer& with_reducer) const {
    channel().signal();

    // A result that cannot be stored as whole aligned packs takes a detour by this rank's own slot.
    const Rows detour = in_slot(channel().incoming(peers().rank), where);
    const bool aligned = courier_.takes_packs(where, keeps_);
    const std::span<const Rows> results =
        aligned && !keeps_ ? courier_.aim_at_all(where)
                           : courier_.aim_at(aligned ? rows_at(courier_.out(), where) : detour);
    channel().await_signals();
    if (channel().failed()) return;

    const Slots slots = collect_slices(courier_.extent(where));
    with_reducer([&](const auto& reducer)
                     WEFT_INLINED { sum_slots(team(), reducer, slots, results); });
    if (WEFT_RARELY(!aligned)) {
      team().sync();
      if (keeps_) return store_output(team(), {detour, where}, courier_.out());
      courier_.copy_to_all({detour, where});
    }
    if (!keeps_) courier_.unstage([&](int) { return where; });
  }

 private:
  [[nodiscard]] WEFT_DEVICE Team team() const { return courier_.team(); }
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }

  [[nodiscard]] WEFT_DEVICE Rows in_slot(std::byte* slot, const Rect& slice) const {
    return {slot, courier_.extent(slice).pitch()};
  }

  [[nodiscard]] WEFT_DEVICE int bytes_of(const Parcel& slice) const {
    return static_cast<int>(slice.where.rows) * static_cast<int>(tile_.rows.pitch);
  }

  /// Whether slices lie in the outbox as they do in a slot, and all ranks' fit there at once. The
  /// engine then swaps each peer's slice for what that peer has sent.
  [[nodiscard]] WEFT_DEVICE bool suits_engine() const {
    return slices_.by_rows() && tile_.rows.pitch == courier_.extent(tile_.where).pitch() &&
           peers().size * bytes_of(slices_[0]) <= team().outbox_bytes();
  }

  WEFT_DEVICE void send_slices() const {
    if constexpr (CopyEngineTeam<Team>) {
      if (suits_engine()) {
        return share_out(team(), peers().size - 1, [&](int i) {
          const int owner = peers().after(i + 1);
          const Parcel slice = slices_[owner];
          if (bytes_of(slice) > 0)
            team().push(slice.rows.data, channel().outgoing(owner), bytes_of(slice));
        });
      }
    }
    WEFT_NO_UNROLL
    for (int step = 1; step <= peers().size; ++step) {
      const int owner = peers().after(step);
      const Parcel slice = slices_[owner];
      copy_rows(team(), slice.rows, courier_.extent(slice.where), slot_at(owner, slice.where));
    }
  }

  [[nodiscard]] WEFT_DEVICE Slots collect_slices(Extent extent) const {
    const Slots slots{channel().incoming(0), peers().mailboxes.slot_bytes, peers().size, extent};
    if constexpr (CopyEngineTeam<Team>) {
      if (suits_engine() && !extent.empty()) {
        const Slots pulled{tile_.rows.data, bytes_of(slices_[0]), peers().size, extent};
        share_out(team(), peers().size - 1, [&](int i) {
          const int peer = peers().after(i + 1);
          team().pull(slots[peer].data, pulled[peer].data, extent.rows * extent.pitch());
        });
        team().finish_pulls();
        return pulled;
      }
    }
    return slots;
  }

  Courier<Team>& courier_;
  Parcel tile_;
  Slices slices_;
  bool keeps_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
