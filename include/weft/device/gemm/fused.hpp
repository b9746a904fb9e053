#pragma once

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

/// A fused kernel, as one team runs it. Of the main loop it asks:
///
///   multiply(tile)     begin on a tile, whose rows of A may not have arrived yet
///   take(tile, part)   the finished rows of one of its store tiles, in the output's type
///   give_back()        this lane has finished with those rows
template <LaneTeam Team, class MainLoop>
WEFT_DEVICE void run_fused(Team team, int index, const GemmJob& job, MainLoop& loop,
                           FusedShared<Team>& shared) {
  const Schedule& schedule = job.schedule;
  const Supply& supply = job.source.supply;
  const Muster<Team> muster(team, schedule.teams, job.exchange.peers);
  const bool musters = job.is_supplied() || job.normalises();
  Supplier<Team> supplier(team, index, job, shared.courier);
  Sink<Team> sink(team, index, job, shared.courier);

  if (musters) muster.arrive();
  sink.open();
  Index parts_left = schedule.parts_of_team(index);
  for (int number = index; number < schedule.tiles(); number += schedule.teams) {
    if (job.is_supplied()) supplier.work_ahead_of(number);
    const Rect tile = schedule.tile_at(number);
    loop.multiply(tile);
    schedule.for_each_part(tile, [&](const Rect& part) WEFT_INLINED {
      sink.send({loop.take(tile, part), part}, --parts_left == 0);
      loop.give_back();
    });
  }
  sink.close();
  if (!musters) return;

  supplier.finish();
  if (job.normalises()) RowNormaliser<Team>::run(team, job, shared.normaliser);
  if (muster.leave(supply.channels) && supply.borrows_slots) {
    Supplier<Team>::return_slots(team, job.exchange);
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

  WEFT_DEVICE static void give_back() {}

 private:
  const GemmJob& job_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
