#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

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

/// Sums the same tile of every rank, in two shots: each rank collects one slice from all, reduces
/// it, and sends the result to all, or keeps it. Every link thus carries the same load for every
/// tile, and each element is computed once, so all ranks get the same bits.
///
/// `with_reducer(f)` calls `f(Reducer<T>{})`, so that only the arithmetic is compiled once for each
/// type that may be chosen at run time.
template <LaneTeam Team>
class TileReduction {
 public:
  WEFT_DEVICE TileReduction(Courier<Team>& courier, const Parcel& tile)
      : courier_(courier), slices_(tile, courier.out().element_bytes, peers().size) {}

  [[nodiscard]] WEFT_DEVICE Rect own_slice() const { return slices_[peers().rank].where; }

  /// The first shot, which alone reads the tile.
  WEFT_DEVICE void send_slices() const {
    if (channel().failed()) return;
    if constexpr (CopyEngineTeam<Team>) {
      if (lie_as_in_slots()) return push_slices();
    }
    courier_.copy_to_each(
        [&](int owner) { return slices_[owner]; },
        [&](int owner, const Rect& where) { return in_slot(channel().outgoing(owner), where); },
        courier_.out().element_bytes);
  }

  /// The second shot. The first rows of this rank's slice belong at `where`: in its own output if
  /// it `keeps` them, and else in all.
  template <class WithReducer>
  WEFT_DEVICE void finish(const Rect& where, bool keeps, const WithReducer& with_reducer) const {
    channel().signal();
    const Extent extent = courier_.extent(where);
    const Slots slots{in_slot(channel().incoming(0), where), peers().mailboxes.slot_bytes,
                      peers().size};
    const bool aligned = courier_.takes_packs(where, keeps);
    // A result that cannot be stored as whole aligned packs goes by way of this rank's own slot.
    const Rows detour = slots[peers().rank];
    const std::span<const Rows> results =
        aligned && !keeps ? courier_.aim_at_all(where)
                          : courier_.aim_at(aligned ? rows_at(courier_.out(), where) : detour);
    channel().await_signals();
    if (channel().failed()) return;

    with_reducer([&](const auto& reducer) WEFT_INLINED {
      reduce_rows_at_once(courier_.team(), reducer, slots, extent, results);
    });
    if (__builtin_expect(aligned ? 0 : 1, 0) != 0) {
      courier_.team().sync();
      if (keeps) return store_output(courier_.team(), {detour, where}, courier_.out());
      courier_.copy_to_all({detour, where});
    }
    if (!keeps) courier_.unstage([&](int) { return where; });
  }

 private:
  /// What each rank has sent.
  struct Slots {
    Rows first;
    int step;
    int count;

    [[nodiscard]] WEFT_DEVICE std::size_t size() const { return count; }
    WEFT_DEVICE Rows operator[](int rank) const { return first.from(0, Index{rank} * step); }
  };

  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.peers(); }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }

  [[nodiscard]] WEFT_DEVICE Rows in_slot(std::byte* slot, const Rect& slice) const {
    return {slot, courier_.extent(slice).pitch()};
  }

  [[nodiscard]] WEFT_DEVICE bool lie_as_in_slots() const {
    const Parcel first = slices_[0];
    return slices_.by_rows() && first.rows.pitch == courier_.extent(first.where).pitch();
  }

  WEFT_DEVICE void push_slices() const {
    share_out(courier_.team(), peers().size, [&](int i) {
      const int owner = peers().after(i + 1);
      const Parcel slice = slices_[owner];
      const int bytes = static_cast<int>(slice.where.rows) * static_cast<int>(slice.rows.pitch);
      if (bytes > 0) courier_.team().push(slice.rows.data, channel().outgoing(owner), bytes);
    });
  }

  Courier<Team>& courier_;
  Slices slices_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
