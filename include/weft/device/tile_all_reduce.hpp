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
  const Parcel& tile_;
  int element_bytes_;
  bool by_rows_;
  int each_ = 0;
};

/// Combines the same tile of every rank into every rank's output, in two shots: each rank collects
/// one slice from all, reduces it, and sends the result to all. Every link thus carries the same
/// load for every tile, and each element is computed once, so all ranks get the same bits.
template <LaneTeam Team>
class TileAllReduce {
 public:
  WEFT_DEVICE TileAllReduce(Courier<Team>& courier, const Parcel& tile)
      : courier_(courier),
        tile_(tile),
        slices_(tile, courier.job().out.element_bytes, peers().size),
        mine_(slices_[peers().rank]) {}

  /// `with_reducer(f)` calls `f(Reducer<T>{})`, so that only the arithmetic is compiled once for
  /// each type that may be chosen at run time.
  template <class WithReducer>
  WEFT_DEVICE void run(const WithReducer& with_reducer) {
    if (channel().failed() || tile_.where.empty()) return;
    send_slices();
    channel().exchange();
    if (channel().failed()) return;
    const bool aligned = collect_slices();

    // A result that cannot be stored as whole aligned packs goes by way of this rank's own slot.
    const Extent extent = courier_.extent(mine_.where);
    const Rows detour = received(peers().rank);
    const std::span<const Rows> results = aligned ? courier_.landings() : courier_.as_list(detour);
    with_reducer([&](const auto& reducer) {
      reduce_rows(courier_.team(), reducer, courier_.sources(), extent, results);
    });
    if (!aligned) {
      courier_.team().sync();
      copy_rows_to_each(courier_.team(), detour, extent, courier_.landings());
    }
    courier_.unstage([&](int) { return mine_.where; });
  }

 private:
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return courier_.job().peers; }
  [[nodiscard]] WEFT_DEVICE Channel<Team>& channel() const { return courier_.channel(); }
  [[nodiscard]] WEFT_DEVICE Extent tile_extent() const { return courier_.extent(tile_.where); }

  [[nodiscard]] WEFT_DEVICE bool reads_own_in_place() const {
    return tile_extent().whole_packs() && tile_.rows.aligned();
  }

  /// Whether slices lie in the outbox as they do in a slot, and all ranks' fit there at once.
  [[nodiscard]] WEFT_DEVICE bool suits_engine() const {
    const int pitch = tile_extent().pitch();
    return tile_.rows.pitch == pitch && slices_.rows_each() > 0 &&
           peers().size * slices_.rows_each() * pitch <= Team::outbox_bytes;
  }

  [[nodiscard]] WEFT_DEVICE Rows in_slot(std::byte* slot, const Rect& slice) const {
    return {slot, courier_.extent(slice).pitch()};
  }

  [[nodiscard]] WEFT_DEVICE Rows received(int peer) const {
    return in_slot(channel().incoming(peer), mine_.where);
  }

  /// Has `copy(peer, bytes)` called for each other rank whose `slice_of(peer)` is not empty.
  template <class SliceOf, class Copy>
  WEFT_DEVICE void for_each_block(const SliceOf& slice_of, const Copy& copy) const {
    share_out(courier_.team(), peers().size - 1, [&](int i) {
      const int peer = peers().after(i + 1);
      const int bytes = static_cast<int>(slice_of(peer).where.rows) * tile_extent().pitch();
      if (bytes > 0) copy(peer, bytes);
    });
  }

  WEFT_DEVICE void send_slices() {
    const auto slice_of = [&](int owner) { return slices_[owner]; };
    if constexpr (CopyEngineTeam<Team>) {
      if (suits_engine()) {
        for_each_block(slice_of, [&](int owner, int bytes) {
          courier_.team().push(slices_[owner].rows.data, channel().outgoing(owner), bytes);
        });
        return courier_.team().finish_pushes();
      }
    }
    courier_.copy_to_each(
        peers().size - (reads_own_in_place() ? 1 : 0), slice_of,
        [&](int owner, const Rect& where) { return in_slot(channel().outgoing(owner), where); });
  }

  /// Sets the courier's sources and landings, and says whether the landings are aligned.
  WEFT_DEVICE bool collect_slices() {
    if constexpr (CopyEngineTeam<Team>) {
      if (suits_engine()) {
        // What each peer sent takes the place of what it was sent.
        for_each_block([&](int) { return mine_; },
                       [&](int peer, int bytes) {
                         courier_.team().pull(channel().incoming(peer), slices_[peer].rows.data,
                                              bytes);
                       });
        const bool aligned =
            courier_.aim_at_all(mine_.where, [&](int peer) { return slices_[peer].rows; });
        courier_.team().finish_pulls();
        return aligned;
      }
    }
    return courier_.aim_at_all(mine_.where, [&](int peer) {
      return peer == peers().rank && reads_own_in_place() ? mine_.rows : received(peer);
    });
  }

  Courier<Team>& courier_;
  const Parcel& tile_;
  Slices slices_;
  Parcel mine_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
