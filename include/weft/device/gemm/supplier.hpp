#pragma once

#include <algorithm>

#include "weft/device/courier.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/packet_post.hpp"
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

/// Brings A together from the ranks' parts, ahead of the main loop. Each channel carries a window
/// of each stage, in a round of its own, and counts it as delivered when all ranks' are in.
///
/// A member of the muster claims the channel of its own number. If some members do not come, those
/// before them take their channels too. All go through stages and channels in the same order, and
/// deliver a stage before they wait for it, so on every rank some member is at the first round that
/// is unfinished.
template <LaneTeam Team>
class Supplier {
 public:
  using Shared = typename Courier<Team>::Shared;

  WEFT_DEVICE Supplier(Team team, const Muster<Team>& muster, const GemmJob& job, Shared& shared)
      : team_(team), muster_(muster), job_(job), supply_(job.source.supply), shared_(shared) {}

  /// Delivers what all teams need for the tiles before the one with this number, and everything if
  /// there is no such tile. It takes a stage more if it can, which spreads them over the tiles.
  WEFT_DEVICE void work_up_to(int tile) {
    const Schedule& schedule = job_.schedule;
    const int stages = tile >= schedule.tiles()
                           ? supply_.stages
                           : supply_.stages_for(schedule.rows_reached(tile) - 1, supply_.columns);
    const int end = std::min(std::max(stages, stage_ + 1), supply_.stages);
    WEFT_NO_UNROLL
    for (; stage_ < end; ++stage_) deliver_stage();
  }

  /// For the last member to leave. A peer's next call may fill slots without asking, so no rank
  /// ends before all have read their A.
  WEFT_DEVICE void return_slots() const {
    const Peers& peers = job_.exchange.peers;
    Channel<Team> channel(team_, 0, peers, peers.segments);
    channel.open();
    channel.begin_call(job_.exchange.signature);
    channel.settle();
    channel.greet();
    channel.await_greetings();
    channel.part();
    channel.close();
  }

 private:
  WEFT_DEVICE void deliver_stage() {
    WEFT_NO_UNROLL
    for (int channel = muster_.member(); channel < supply_.channels; ++channel) {
      const bool is_known = stage_ > 0 && !stands_in_;
      const bool is_mine = is_known || muster_.claim(channel);
      if (is_mine) deliver(channel);
      if (stage_ == 0 && !stands_in_) {
        stands_in_ = !is_mine || supply_.channels > muster_.size() || !muster_.all_arrive_soon();
      }
      if (!stands_in_) return;
    }
  }

  WEFT_DEVICE void deliver(int channel) const {
    const Rect window = supply_.window(stage_, channel);
    Courier<Team> courier(team_, channel, job_.exchange, supply_.landing, shared_);
    courier.open(stage_ == 0 && !supply_.in_packets);
    supply_.in_packets ? carry_in_packets(courier, window) : carry(courier, window);
    courier.close(!supply_.in_packets);
    muster_.count(muster_.tally().delivered[stage_]);
  }

  [[nodiscard]] WEFT_DEVICE Index element_step() const {
    return supply_.part.column_stride * Supply::element_bytes;
  }

  /// What a peer gets of this rank's part, and where that lands.
  [[nodiscard]] WEFT_DEVICE Parcel dealt(int peer, const Rect& window) const {
    const Deal& deal = supply_.deal;
    const Rect share = deal.first.moved(peer * deal.step.rows, peer * deal.step.columns);
    const Parcel all{rows_of(supply_.part, Supply::element_bytes), all_of(supply_.part.shape())};
    return all.within(window.moved(share.row, share.column), element_step())
        .moved(deal.row - share.row, deal.column - share.column);
  }

  WEFT_DEVICE void carry(Courier<Team>& courier, const Rect& window) const {
    if (supply_.deal.same_for_all() && element_step() == Supply::element_bytes) {
      courier.broadcast(dealt(0, window), window.shape());
    } else {
      courier.scatter([&](int peer) { return dealt(peer, window); }, window.shape(),
                      element_step());
    }
  }

  /// Every rank sends a whole window, with zeros where its part has ended.
  WEFT_DEVICE void carry_in_packets(Courier<Team>& courier, const Rect& window) const {
    const Peers& peers = job_.exchange.peers;
    const Divisor& packs = supply_.window_packs;
    const bool same_for_all = supply_.deal.same_for_all();
    Channel<Team>& channel = courier.channel();
    const PacketPost<Team> post(team_, channel);
    channel.greet();
    post.for_each_loaded(
        packs.value() * (same_for_all ? 1 : peers.size),
        [&](int i) {
          const ConstMatrix& part = supply_.part;
          const Rect at = locate(window, i, supply_.deal.step, part.shape());
          const Rows rows = rows_of(part, Supply::element_bytes);
          return load_halves(rows.at(at.row, at.column * element_step()), element_step(),
                             static_cast<int>(at.columns));
        },
        [&](int i, const Pack& pack) WEFT_INLINED {
          if (same_for_all) return post.send_to_all(peers, i, pack);
          channel.send(packs.quotient(i), packs.remainder(i), pack);
        });
    channel.await_greetings();
    post.for_each_received(
        packs.value() * peers.size,
        [&](int i) { return Pigeonhole{packs.quotient(i), packs.remainder(i)}; },
        [&](int i, const Pack& pack) WEFT_INLINED {
          const Rect at = locate(window, i, supply_.landing_step, job_.source.a.shape());
          store_in_row(supply_.landing.at(at.row, at.column), 0, pack,
                       static_cast<int>(at.columns) * Supply::element_bytes, supply_.landing);
        });
    channel.part();
  }

  /// The elements of a matrix that a pack holds, if ranks' windows lie `step` apart in it. Packs
  /// are numbered by rank, then row.
  [[nodiscard]] WEFT_DEVICE Rect locate(const Rect& window, int pack, Shape step,
                                        Shape matrix) const {
    constexpr int per_pack = pack_bytes / Supply::element_bytes;
    const int rank = supply_.window_packs.quotient(pack);
    const int position = supply_.window_packs.remainder(pack);
    const int down = supply_.row_packs.quotient(position);
    const int right = supply_.row_packs.remainder(position) * per_pack;
    const Index row = rank * step.rows + window.row + down;
    const Index column = rank * step.columns + window.column + right;
    const Index left = std::min(window.columns - right, matrix.columns - column);
    const bool inside = down < window.rows && row < matrix.rows;
    return {row, column, 1, inside ? std::clamp<Index>(left, 0, per_pack) : 0};
  }

  Team team_;
  const Muster<Team>& muster_;
  const GemmJob& job_;
  const Supply& supply_;
  Shared& shared_;
  int stage_ = 0;
  bool stands_in_ = false;  ///< Or was stood in for: any channel from its own on may be its.
};

}  // namespace weft::device::inline WEFT_PLATFORM
