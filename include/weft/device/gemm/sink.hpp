#pragma once

#include "weft/device/courier.hpp"
#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/tile_all_reduce.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The last stage of a fused kernel: stores finished tiles to the ranks that need them.
template <LaneTeam Team>
class Sink {
 public:
  using Shared = typename Courier<Team>::Shared;

  WEFT_DEVICE Sink(Team team, int index, const GemmJob& job, Shared& shared)
      : job_(job), courier_(team, index, job.exchange, shared) {}

  WEFT_DEVICE void open() {
    if (job_.route.kind != Route::local) courier_.open();
  }

  /// `tile.where` is its place in this rank's product.
  WEFT_DEVICE void send(const Parcel& tile, bool is_last) {
    const Route& route = job_.route;
    switch (route.kind) {
      case Route::local: return store_output(courier_.team(), tile, job_.exchange.out);
      case Route::all_gather: return courier_.broadcast(tile.moved(route.row, route.column));
      case Route::all_to_all: return deal_out(tile.moved(route.row, route.column));
      case Route::all_reduce:
        return TileAllReduce(courier_, pending_)
            .add(tile, is_last, [&](const auto& reduce) WEFT_INLINED {
              visit_float(job_.out_type,
                          [&](auto tag) WEFT_INLINED { reduce(Reducer<decltype(tag)>{}); });
            });
    }
  }

  WEFT_DEVICE void close() {
    if (job_.route.kind != Route::local) courier_.close();
  }

 private:
  WEFT_DEVICE void deal_out(const Parcel& tile) {
    courier_.scatter([&](int peer) {
      const Route& route = job_.route;
      const Rect share =
          all_of(route.share).moved(peer * route.step.rows, peer * route.step.columns);
      return tile.within(share, job_.exchange.out.element_bytes).moved(-share.row, -share.column);
    });
  }

  const GemmJob& job_;
  Courier<Team> courier_;
  Parcel pending_{};
};

/// A fused kernel, as one team runs it. Of the main loop it asks:
///
///   multiply(tile)     begin on a tile
///   take(tile, part)   the finished rows of one of its store tiles, in the output's type
///   give_back()        this lane has finished with those rows
template <LaneTeam Team, class MainLoop>
WEFT_DEVICE void run_fused(Team team, int index, const GemmJob& job, MainLoop& loop,
                           typename Sink<Team>::Shared& shared) {
  Sink<Team> sink(team, index, job, shared);
  sink.open();
  const Index total = job.schedule.parts_of_team(index);
  Index sent = 0;
  job.schedule.for_each_tile(index, [&](const Rect& tile) {
    loop.multiply(tile);
    job.schedule.for_each_part(tile, [&](const Rect& part) {
      sink.send({loop.take(tile, part), part}, ++sent == total);
      loop.give_back();
    });
  });
  sink.close();
}

}  // namespace weft::device::inline WEFT_PLATFORM
