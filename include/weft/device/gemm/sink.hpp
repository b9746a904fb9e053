#pragma once

#include "weft/device/courier.hpp"
#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/packet_reduction.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/slice_reduction.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The last stage of a fused kernel: stores finished tiles to the ranks that need them.
template <LaneTeam Team, Family Known>
class Sink {
 public:
  using Shared = typename Courier<Team>::Shared;

  WEFT_DEVICE Sink(Team team, int index, const GemmJob& job, Shared& shared)
      : job_(job), courier_(team, index, job.exchange, job.out, shared) {}

  WEFT_DEVICE void open() {
    if (!is_local()) courier_.open(delivers());
  }

  /// `tile.where` is its place in this rank's product, in woven rows. Calls `done()` as soon as
  /// the tile's rows have been read.
  template <class Done>
  WEFT_DEVICE void send(const Parcel& tile, const Done& done) {
    const Route& route = job_.route;
    if (is(Family::reduced_in_packets) && !tile.where.empty()) return reduce_in_packets(tile, done);
    if (is_local()) {
      keep(tile);
    } else if (!is(Family::delivered)) {
      if (is(Family::reduced_in_slices) && !tile.where.empty()) reduce_in_slices(tile);
    } else if (route.kind == Route::all_gather) {
      courier_.broadcast(tile.moved(route.row, route.column), job_.schedule.store_tile);
    } else {
      deal_out(tile.moved(route.row, route.column));
    }
    done();
  }

  WEFT_DEVICE void close() {
    if (!is_local()) courier_.close(delivers());
  }

 private:
  [[nodiscard]] WEFT_DEVICE bool is(Family family) const { return job_.is<Known>(family); }
  [[nodiscard]] WEFT_DEVICE bool is_local() const {
    return is(Family::local) || is(Family::supplied);
  }
  [[nodiscard]] WEFT_DEVICE bool keeps_sums() const {
    return job_.route.kind == Route::reduce_scatter;
  }

  /// A call with no tiles has only the rounds of a delivery in which to hear from its peers. It is
  /// never planned in packets.
  [[nodiscard]] WEFT_DEVICE bool delivers() const {
    return is(Family::delivered) ||
           (is(Family::reduced_in_slices) && (!keeps_sums() || job_.schedule.tiles() == 0));
  }

  WEFT_DEVICE void keep(const Parcel& tile) {
    const Rect& where = tile.where;
    job_.schedule.weave.for_each_run(
        {where.row, where.rows}, [&](int offset, Range run) WEFT_INLINED {
          const Rect place{run.first, where.column, run.count, where.columns};
          store_output(courier_.team(), {tile.rows.from(offset, 0), place}, job_.out);
        });
  }

  WEFT_DEVICE void deal_out(const Parcel& tile) {
    const int bytes = job_.out.element_bytes;
    WEFT_NO_UNROLL
    for (int section = 0; section < job_.route.sections; ++section) {
      const Deal& deal = job_.route.deals[section];
      const Rect last = deal.share_of(courier_.peers().size - 1);
      const bool misses = tile.where.column >= last.column + last.columns ||
                          tile.where.column + tile.where.columns <= deal.first.column;
      // Ranks are at different tiles, so with staging all must go through every section.
      if (misses && !courier_.any_staged()) continue;
      const auto parcel_for = [&](int peer) {
        const Rect share = deal.share_of(peer);
        return tile.within(share, bytes).moved(deal.row - share.row, deal.column - share.column);
      };
      courier_.scatter(parcel_for, job_.schedule.store_tile, bytes);
    }
  }

  [[nodiscard]] WEFT_DEVICE auto with_reducer() const {
    return [type = job_.out_type](const auto& use) WEFT_INLINED {
      visit_float(type, [&](auto tag) WEFT_INLINED { use(Reducer<decltype(tag)>{}); });
    };
  }

  template <class Done>
  WEFT_DEVICE void reduce_in_packets(const Parcel& tile, const Done& done) {
    const PacketReduction packets(courier_, job_.route.packets, tile);
    packets.send();
    done();
    packets.finish(keeps_sums() ? own_strip(tile.where) : tile.where, with_reducer());
  }

  WEFT_DEVICE void reduce_in_slices(const Parcel& tile) {
    const SliceReduction slices(courier_, tile, keeps_sums());
    slices.run(keeps_sums() ? own_strip(tile.where) : slices.own_slice(), with_reducer());
  }

  /// Where this rank's strip of a tile belongs in its shard.
  [[nodiscard]] WEFT_DEVICE Rect own_strip(const Rect& tile) const {
    const Weave& weave = job_.schedule.weave;
    const int rank = courier_.peers().rank;
    const Range strip = weave.strip(tile.row, rank);
    return {strip.first - rank * weave.stride, tile.column, strip.count, tile.columns};
  }

  const GemmJob& job_;
  Courier<Team> courier_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
