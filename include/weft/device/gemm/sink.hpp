#pragma once

#include "weft/device/courier.hpp"
#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/packet_reduction.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/tile_reduction.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The last stage of a fused kernel: stores finished tiles to the ranks that need them.
template <LaneTeam Team>
class Sink {
 public:
  using Shared = typename Courier<Team>::Shared;

  WEFT_DEVICE Sink(Team team, int index, const GemmJob& job, Shared& shared)
      : job_(job), courier_(team, index, job.exchange, job.out, shared) {}

  WEFT_DEVICE void open() {
    if (job_.route.kind != Route::local) courier_.open(delivers());
  }

  /// `tile.where` is its place in this rank's product, in woven rows. Calls `done()` as soon as
  /// the tile's rows have been read.
  template <class Done>
  WEFT_DEVICE void send(const Parcel& tile, const Done& done) {
    const Route& route = job_.route;
    if (route.kind == Route::local) {
      keep(tile);
    } else if (route.kind == Route::all_gather) {
      courier_.broadcast(tile.moved(route.row, route.column), job_.schedule.store_tile);
    } else if (route.kind == Route::all_to_all) {
      deal_out(tile.moved(route.row, route.column));
    } else if (!tile.where.empty()) {
      return reduce(tile, done);
    }
    done();
  }

  WEFT_DEVICE void close() {
    if (job_.route.kind != Route::local) courier_.close(delivers());
  }

 private:
  /// A call with no tiles has only the rounds of a delivery in which to hear from its peers.
  [[nodiscard]] WEFT_DEVICE bool delivers() const {
    const Route& route = job_.route;
    return (route.kind != Route::reduce_scatter && route.packets.kind == PacketShares::none) ||
           job_.schedule.tiles() == 0;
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

  template <class Done>
  WEFT_DEVICE void reduce(const Parcel& tile, const Done& done) {
    const auto with_reducer = [&](const auto& use) WEFT_INLINED {
      visit_float(job_.out_type, [&](auto tag) WEFT_INLINED { use(Reducer<decltype(tag)>{}); });
    };
    const bool keeps = job_.route.kind == Route::reduce_scatter;
    const Weave& weave = job_.schedule.weave;
    if (job_.route.packets.kind != PacketShares::none) {
      const PacketReduction packets(courier_, job_.route.packets, tile);
      packets.send();
      done();
      packets.finish(keeps ? own_strip(weave, tile.where) : tile.where, with_reducer);
    } else {
      const TileReduction slices(courier_, tile);
      slices.send_slices();
      const Rect where = keeps ? own_strip(weave, tile.where) : slices.own_slice();
      done();
      slices.finish(where, keeps, with_reducer);
    }
  }

  /// Where this rank's strip of a tile belongs in its shard.
  [[nodiscard]] WEFT_DEVICE Rect own_strip(const Weave& weave, const Rect& tile) const {
    const int rank = courier_.peers().rank;
    const Range strip = weave.strip(tile.row, rank);
    return {strip.first - rank * weave.stride, tile.column, strip.count, tile.columns};
  }

  const GemmJob& job_;
  Courier<Team> courier_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
