#pragma once

#include <type_traits>

#include "weft/device/gemm/job.hpp"
#include "weft/device/gemm/rms_norm.hpp"
#include "weft/device/gemm/sink.hpp"
#include "weft/device/gemm/supplier.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Lives in the team's shared memory. A supplied product has a local sink, which needs none.
template <LaneTeam Team>
union FusedShared {
  typename Courier<Team>::Shared courier;
  typename RowNormaliser<Team>::Shared normaliser;
};

/// Which block of which team runs. One that only helps to multiply still carries a channel of A.
struct Seat {
  int team;
  int block = 0;
};

/// A fused kernel, as one team runs it. Of the main loop it asks:
///
///   multiply(tile)          begin on a tile, whose rows of A may not have arrived yet
///   take(tile, part)        the finished rows of one of its store tiles, in the output's type
///   give_back(more_tiles)   this lane has finished with those rows
template <Family Known = Family::any, LaneTeam Team, class MainLoop>
WEFT_DEVICE void run_fused(Team team, Seat seat, const GemmJob& job, MainLoop& loop,
                           FusedShared<Team>& shared) {
  const Schedule& schedule = job.schedule;
  const bool supplied = job.is<Known>(Family::supplied);
  if (seat.block > 0 && !supplied) return;
  const int blocks = supplied ? schedule.split : 1;
  const Muster<Team> muster(team, seat.team * blocks + seat.block, schedule.teams * blocks,
                            job.exchange.peers);
  const bool musters = supplied || job.normalises();
  Supplier<Team> supplier(team, muster, job, shared.courier);
  Sink<Team, Known> sink(team, seat.team, job, shared.courier);

  if (musters) muster.arrive();
  sink.open();
  const int tiles = schedule.tiles();
  for (int number = seat.block == 0 ? seat.team : tiles;; number += schedule.teams) {
    const bool more_tiles = number + schedule.teams < tiles;
    // The supply keeps a wave of tiles ahead.
    if (supplied) supplier.work_up_to(more_tiles ? number - seat.team + 2 * schedule.teams : tiles);
    if (number >= tiles) break;
    const Rect tile = schedule.tile_at(number);
    loop.multiply(tile);
    schedule.for_each_part(tile, [&](const Rect& part) WEFT_INLINED {
      sink.send({loop.take(tile, part), part}, [&]() WEFT_INLINED { loop.give_back(more_tiles); });
    });
    if (!more_tiles) break;
  }
  sink.close();
  if (!musters) return;

  if (!supplied) RowNormaliser<Team>::run(team, muster, job, shared.normaliser);
  const Supply& supply = job.source.supply;
  if (muster.leave(supply.channels) && supplied && supply.borrows_slots) supplier.return_slots();
}

template <Family Value>
using FamilyConstant = std::integral_constant<Family, Value>;

/// Calls `run` with the job's family as a constant.
template <class Run>
WEFT_DEVICE void with_family(const GemmJob& job, const Run& run) {
  using enum Family;
  switch (job.family()) {
    case supplied: return run(FamilyConstant<supplied>{});
    case delivered: return run(FamilyConstant<delivered>{});
    case reduced_in_slices: return run(FamilyConstant<reduced_in_slices>{});
    case reduced_in_packets: return run(FamilyConstant<reduced_in_packets>{});
    default: return run(FamilyConstant<local>{});
  }
}

/// The main loop of a plain all-reduce that is fused with what follows it: A is the product.
class IdentityLoop {
 public:
  WEFT_DEVICE explicit IdentityLoop(const GemmJob& job) : job_(job) {}

  WEFT_DEVICE static void multiply(const Rect& /*tile*/) {}

  [[nodiscard]] WEFT_DEVICE Rows take(const Rect& /*tile*/, const Rect& part) const {
    const Index bytes = job_.out.element_bytes;
    return rows_of(job_.source.a, bytes).from(part.row, part.column * bytes);
  }

  WEFT_DEVICE static void give_back(bool /*more_tiles*/) {}

 private:
  const GemmJob& job_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
