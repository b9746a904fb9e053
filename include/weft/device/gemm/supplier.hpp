#pragma once

#include <algorithm>

#include "weft/device/courier.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Waits until the first `stages` of A are whole on this rank.
WEFT_DEVICE void await_stages(const GemmJob& job, int stages) {
  await_count(tally_of(job.exchange.peers).delivered[stages - 1], job.source.supply.channels);
}

/// For a main loop that takes a tile's rows all at once.
template <LaneTeam Team>
WEFT_DEVICE void await_rows(Team team, const GemmJob& job, const Rect& tile) {
  if (!job.is_supplied()) return;
  const int stages = job.source.supply.stages_for(tile.row + tile.rows - 1, job.source.a.columns);
  if (team.lane() == 0) await_stages(job, stages);
  team.sync();
}

/// Brings A together from the ranks' parts, ahead of the main loop. Each channel carries some rows
/// of each stage, in an exchange of its own, and counts it as delivered when all ranks' are in.
///
/// Channels are dealt to the teams. While a team has not started, those before it stand in. All go
/// through stages and channels in the same order, and deliver a stage before they wait for it, so
/// on every rank some team is at the first exchange that is unfinished.
template <LaneTeam Team>
class Supplier {
 public:
  using Shared = typename Courier<Team>::Shared;

  WEFT_DEVICE Supplier(Team team, int index, const GemmJob& job, Shared& shared)
      : team_(team), index_(index), job_(job), shared_(shared) {}

  /// Delivers what all teams need for the wave of the tile with this number, and for the next.
  WEFT_DEVICE void work_ahead_of(int tile) {
    const Schedule& schedule = job_.schedule;
    const Index rows = schedule.rows_reached(tile - index_ + 2 * schedule.teams);
    const Supply& supply = job_.source.supply;
    deliver_up_to(supply.stages_for(rows - 1, supply.columns));
  }

  WEFT_DEVICE void finish() { deliver_up_to(job_.source.supply.stages); }

  /// For the last team to leave. A peer's next call may fill slots without asking, so no rank ends
  /// before all have read their A.
  WEFT_OUT_OF_LINE static void return_slots(Team team, const ExchangeJob& job) {
    Channel<Team> channel(team, 0, job.peers, job.peers.segments);
    channel.open();
    channel.begin_call(job.signature);
    channel.settle();
    channel.greet();
    channel.await_greetings();
    channel.part();
    channel.close();
  }

 private:
  WEFT_DEVICE void deliver_up_to(int stages) {
    WEFT_NO_UNROLL
    for (; next_stage_ < stages; ++next_stage_) deliver(team_, index_, job_, shared_, next_stage_);
  }

  WEFT_OUT_OF_LINE static void deliver(Team team, int index, const GemmJob& job, Shared& shared,
                                       int stage) {
    const int teams = job.schedule.teams;
    const Muster<Team> muster(team, teams, job.exchange.peers);
    for (int channel = index, own = index; channel < job.source.supply.channels;) {
      if (muster.claim(channel, stage)) {
        Courier<Team> courier(team, channel, job.exchange, job.source.supply.landing, shared);
        courier.open();
        carry(courier, job.source.supply, window_of(job.source.supply, stage, channel));
        courier.close();
        muster.count(muster.tally().delivered[stage]);
        muster.count(muster.turns_of(channel));
      }
      if (channel == own) own += teams;
      channel = muster.all_arrived() ? own : channel + 1;
    }
  }

  /// What a channel carries of each rank's share.
  WEFT_DEVICE static Rect window_of(const Supply& supply, int stage, int channel) {
    const Index each = ceil_div<Index>(supply.stage_rows, supply.channels);
    const Rect rows{channel * each, 0, std::min(each, supply.stage_rows - channel * each),
                    supply.columns};
    if (stage >= supply.chunks)
      return rows.moved((stage - supply.chunks + 1) * supply.stage_rows, 0);
    return {rows.row, stage * supply.chunk_columns, rows.rows, supply.chunk_columns};
  }

  WEFT_DEVICE static void carry(Courier<Team>& courier, const Supply& supply, const Rect& window) {
    const ConstMatrix& part = supply.part;
    const Index bytes = supply.landing.element_bytes;
    const Index step = part.column_stride * bytes;
    const Parcel all{rows_of(part, bytes), all_of(part.shape())};
    const Rect wanted = intersect(window, all_of(supply.deal.first.shape()));
    if (supply.deal.same_for_all() && step == bytes) {
      courier.broadcast(dealt(all, supply.deal, 0, wanted, step), wanted.shape());
    } else {
      courier.scatter([&](int peer) { return dealt(all, supply.deal, peer, wanted, step); },
                      wanted.shape(), step);
    }
  }

  WEFT_DEVICE static Parcel dealt(const Parcel& all, const Deal& deal, int peer, const Rect& window,
                                  Index step) {
    const Rect share = deal.share_of(peer);
    return all.within(window.moved(share.row, share.column), step)
        .moved(deal.row - share.row, deal.column - share.column);
  }

  Team team_;
  int index_;
  const GemmJob& job_;
  Shared& shared_;
  int next_stage_ = 0;
};

}  // namespace weft::device::inline WEFT_PLATFORM
