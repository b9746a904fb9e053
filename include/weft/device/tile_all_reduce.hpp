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

 private:
  const Parcel& tile_;
  int element_bytes_;
  bool by_rows_;
  int each_ = 0;
};

/// Combines the same tile of every rank into every rank's output, in two shots: each rank collects
/// one slice from all, reduces it, and sends the result to all. Every link thus carries the same
/// load for every tile, and each element is computed once, so all ranks get the same bits.
///
/// If all ranks have published their inputs, which are then one row long, slices are read in place.
/// `with_reduction(f)` calls `f(Reduction<T, Op>{})`, so that only the arithmetic is compiled once
/// for each type and operation that may be chosen at run time.
template <LaneTeam Team, class WithReduction>
WEFT_DEVICE void all_reduce_tile(Courier<Team>& courier, const Parcel& tile,
                                 const WithReduction& with_reduction) {
  const Team team = courier.team();
  const Peers& peers = courier.job().peers;
  Channel<Team>& channel = courier.channel();
  if (channel.failed() || tile.where.empty()) return;

  const int element_bytes = courier.job().out.element_bytes;
  const Slices slices(tile, element_bytes, peers.size);
  const bool whole_packs = courier.extent(tile.where).whole_packs();
  const bool read_peers_in_place = whole_packs && courier.inputs_public();
  const bool read_own_in_place = whole_packs && tile.rows.aligned();
  if (!read_peers_in_place) {
    WEFT_NO_UNROLL
    for (int step = 1; step <= peers.size - (read_own_in_place ? 1 : 0); ++step) {
      const int owner = peers.after(step);
      const Parcel slice = slices[owner];
      copy_rows(team, slice.rows, courier.extent(slice.where),
                courier.packed(channel.outgoing(owner), slice.where));
    }
    channel.exchange();
    if (channel.failed()) return;
  }

  const Parcel mine = slices[peers.rank];
  const Extent extent = courier.extent(mine.where);
  const auto contribution = [&](int peer) {
    if (peer == peers.rank && read_own_in_place) return mine.rows;
    if (read_peers_in_place)
      return Rows{courier.input(peer) + mine.where.column * element_bytes, 0};
    return courier.packed(channel.incoming(peer), mine.where);
  };
  courier.deliver_to_all(mine.where, [&](const auto& landings) {
    // A result that cannot be stored as whole aligned packs goes by way of this rank's own slot.
    const bool at_once = whole_packs && all_aligned(peers.size, landings);
    const Rows detour = courier.packed(channel.incoming(peers.rank), mine.where);
    with_reduction([&](auto reduction) {
      reduce_rows(team, reduction, extent, peers.size, contribution, at_once ? peers.size : 1,
                  [&](int i) { return at_once ? landings(i) : detour; });
    });
    if (at_once) return;
    team.sync();
    WEFT_NO_UNROLL
    for (int i = 0; i < peers.size; ++i) copy_ragged_rows(team, detour, extent, landings(i));
    team.sync();
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
