#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "collectives/plain_job.hpp"
#include "collectives/reducers.hpp"
#include "weft/device/channel.hpp"

namespace weft::device::inline WEFT_PLATFORM {

using Scales = std::array<std::uint64_t, max_ranks>;

/// A team's item of a small collective, in one light round. Peers touch only each other's packet
/// boxes, so the kind of buffer does not matter.
template <LaneTeam Team>
class PacketExchange {
 public:
  WEFT_DEVICE PacketExchange(Team team, Channel<Team>& channel, int rank, const PacketCall& job,
                             int item)
      : team_(team),
        crew_(team),
        channel_(channel),
        rank_(rank),
        job_(job),
        traffic_(job.call.traffic),
        first_pack_((item - job.first_item) * job.depth) {}

  /// `scales` is in the team's shared memory.
  WEFT_DEVICE void run(Scales& scales) {
    const Reduction& reduction = job_.call.reduction;
    if (reduction.op == Op::premultiplied_sum) channel_.gather(wide_scale(reduction.scale), scales);
    channel_.greet();
    if (traffic_.sends(rank_)) post();
    if (traffic_.reduces) team_.sync();  // In place, a result overwrites what other lanes post.
    channel_.await_greetings();
    if (traffic_.reduces && is_addressee(rank_)) reduce(scales);
    if (traffic_.receives(rank_) && (traffic_.relayed || !traffic_.reduces)) fetch();
    channel_.part();
  }

 private:
  static constexpr int batch = std::min(Team::copy_batch, 4);
  static constexpr int run_length = Crew<Team>::lanes * batch;

  /// Where one of the item's packs lies in a block. It has no bytes if it is outside.
  struct Pick {
    Spot spot;
    int bytes;
  };

  [[nodiscard]] WEFT_DEVICE Pick pick(const Block& block, int position) const {
    const unsigned pack = first_pack_ + position;
    const unsigned row = traffic_.rows.extent == 1 ? 0 : pack / job_.packs_per_row;
    const int byte = static_cast<int>(pack - row * job_.packs_per_row) * pack_bytes;
    const bool inside = position < job_.depth && row < static_cast<unsigned>(block.shape.rows);
    return {{row, byte}, inside ? static_cast<int>(block.shape.columns) - byte : 0};
  }

  [[nodiscard]] WEFT_DEVICE Side input(const Block& block) const {
    return {job_.call.in.at(block.in), job_.call.in.pitch};
  }
  [[nodiscard]] WEFT_DEVICE Side output(const Block& block) const {
    return {job_.call.out.at(block.out), job_.call.out.pitch};
  }

  [[nodiscard]] WEFT_DEVICE bool is_addressee(int rank) const {
    return traffic_.relayed || traffic_.receives(rank);
  }

  /// Deals the crews a run of positions for each rank. A lane's are `first`, and so on a crew
  /// apart.
  template <class Visit>
  WEFT_DEVICE void for_each_run(const Visit& visit) {
    WEFT_NO_UNROLL
    for (int first = 0; first < job_.depth; first += run_length) {
      crew_.deal(int{traffic_.ranks}, [&](int peer) { visit(peer, first + crew_.lane()); });
    }
  }

  template <class Visit>
  WEFT_DEVICE void for_each_pack(const Block& block, int first, const Visit& visit) const {
    WEFT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const int position = first + i * Crew<Team>::lanes;
      const Pick at = pick(block, position);
      if (position >= job_.depth) break;
      if (at.bytes > 0) visit(i, position, at);
    }
  }

  WEFT_DEVICE void post() {
    for_each_run([&](int peer, int first) {
      if (!is_addressee(peer) || (peer == rank_ && traffic_.reduces)) return;
      const PacketBox box = channel_.box_to(peer);
      const Block block = traffic_.block(rank_, peer);
      std::array<Pack, batch> packs{};
      for_each_pack(block, first, [&](int i, int, const Pick& at) {
        packs[i] = load_part(input(block).at(at.spot), at.bytes);
      });
      if (channel_.failed()) return;
      for_each_pack(block, first, [&](int i, int position, const Pick& at) {
        if (peer != rank_) return box.store(position, packs[i]);
        if (input(block).data == output(block).data) return;
        store_part(output(block).at(at.spot), packs[i], at.bytes);
      });
    });
  }

  /// Results that are relayed follow the posted packs in a box.
  WEFT_DEVICE void reduce(const Scales& scales) {
    const Block block = traffic_.block(rank_, rank_);
    share_out(team_, job_.depth, [&](int position) {
      const Pick at = pick(block, position);
      if (at.bytes <= 0) return;
      const Pack own = load_part(input(block).at(at.spot), at.bytes);
      const Pack result = with_reducer(job_.call, scales.data(), [&](const auto& reducer) {
        return fold<1, sources_at_once>(reducer, traffic_.ranks, [&](int first, auto& terms) {
          receive_terms(position, own, first, terms);
        })[0];
      });
      if (channel_.failed()) return;
      WEFT_NO_UNROLL
      for (int peer = 0; traffic_.relayed && peer < traffic_.ranks; ++peer) {
        if (peer == rank_ || !traffic_.receives(peer)) continue;
        channel_.box_to(peer).store(job_.depth + position, result);
      }
      if (traffic_.receives(rank_)) store_part(output(block).at(at.spot), result, at.bytes);
    });
  }

  WEFT_DEVICE void receive_terms(int position, const Pack& own, int first,
                                 Terms<1, sources_at_once>& terms) {
    channel_.receive([&] {
      unsigned missing = 0;
      WEFT_UNROLL
      for (int s = 0; s < sources_at_once; ++s) {
        const int peer = first + s;
        terms[s][0] = own;
        if (peer >= traffic_.ranks || peer == rank_) continue;
        missing |= channel_.box_from(peer).load(position, terms[s][0]) ? 0 : 1U << s;
      }
      return RankSet{missing} << first;
    });
  }

  WEFT_DEVICE void fetch() {
    const int shift = traffic_.relayed ? job_.depth : 0;
    for_each_run([&](int peer, int first) {
      if (peer == rank_ || !traffic_.sends(peer)) return;
      const PacketBox box = channel_.box_from(peer);
      const Block block = traffic_.block(peer, traffic_.relayed ? peer : rank_);
      std::array<Pack, batch> packs{};
      channel_.receive([&] {
        bool all = true;
        for_each_pack(block, first, [&](int i, int position, const Pick&) {
          all &= box.load(shift + position, packs[i]);
        });
        return all ? 0 : only(peer);
      });
      if (channel_.failed()) return;
      for_each_pack(block, first, [&](int i, int, const Pick& at) {
        store_part(output(block).at(at.spot), packs[i], at.bytes);
      });
    });
  }

  Team team_;
  Crew<Team> crew_;
  Channel<Team>& channel_;
  int rank_;
  const PacketCall& job_;
  const Traffic& traffic_;
  int first_pack_;
};

template <LaneTeam Team>
WEFT_DEVICE void run_packets(Team team, int index, const Peers& peers, const PacketItems& items,
                             Scales& scales) {
  Channel<Team> channel(team, index, peers, peers.segments);
  channel.open();
  WEFT_NO_UNROLL
  for (int item = index; item < items.count; item += items.teams) {
    const PacketCall& job =
        items.calls[items.call_of_item != nullptr ? items.call_of_item[item] : 0];
    channel.begin_call(job.call.signature);
    if (job.is_barrier) {
      channel.exchange();
    } else {
      PacketExchange<Team>(team, channel, peers.rank, job, item).run(scales);
    }
    if (items.call_of_item == nullptr) break;  // Lets the compiler drop the loop for a lone call.
  }
  channel.close();
}

}  // namespace weft::device::inline WEFT_PLATFORM
