#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "collectives/plain_job.hpp"
#include "collectives/reducers.hpp"
#include "weft/device/channel.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// What a kernel of packets can reduce: nothing, anything, or else sums of one type. The short
/// kernels are the quickest.
struct NoReduction {};
struct AnyReduction {};

/// Lives in the team's shared memory.
struct PacketScratch {
  std::array<Pack, PacketCall::most_terms> terms;  ///< By rank, then position.
  std::array<std::uint64_t, max_ranks> scales;
};

/// A team's item of a small collective, in one light round. Peers touch only each other's packet
/// boxes, so the kind of buffer does not matter. Each lane moves one pack for one peer.
template <LaneTeam Team, class Arithmetic>
class PacketExchange {
 public:
  WEFT_DEVICE PacketExchange(Team team, Channel<Team>& channel, const Peers& peers,
                             const PacketCall& job, int item, PacketScratch& scratch)
      : team_(team),
        channel_(channel),
        peers_(peers),
        job_(job),
        scratch_(scratch),
        first_pack_((item - job.first_item) << job.depth_bits) {}

  WEFT_DEVICE void run() {
    if constexpr (std::is_same_v<Arithmetic, AnyReduction>) {
      if (job_.kind == PacketCall::barrier) return channel_.exchange();
      const Reduction& reduction = job_.call.reduction;
      if (reduction.op == Op::premultiplied_sum) {
        channel_.gather([&](int) { return wide_scale(reduction.scale); }, scratch_.scales);
      }
    }
    channel_.greet();
    post();
    channel_.await_greetings();
    if constexpr (!std::is_same_v<Arithmetic, NoReduction>) {
      if (job_.kind != PacketCall::copy) reduce();
    }
    if constexpr (!Element<Arithmetic>) {
      if (job_.kind == PacketCall::copy) copy();
    }
    channel_.part();
  }

 private:
  [[nodiscard]] WEFT_DEVICE int depth() const { return 1 << job_.depth_bits; }

  /// Calls `visit(rank, position)` for each position of each of `ranks`, on one lane each.
  template <class Visit>
  WEFT_DEVICE void for_each_pack(RankSet ranks, const Visit& visit) const {
    share_out(team_, peers_.size << job_.depth_bits, [&](int i) {
      const int rank = i >> job_.depth_bits;
      if ((ranks & only(rank)) != 0) visit(rank, i & (depth() - 1));
    });
  }

  /// The item's pack in a rank's block. It has no bytes if it lies outside.
  [[nodiscard]] WEFT_DEVICE Part part_of(const Fan& fan, int rank, int position) const {
    const unsigned pack = first_pack_ + position;
    std::byte* const block = fan.at(rank);
    const int rest = static_cast<int>(fan.extent) - rank * static_cast<int>(fan.each);
    int byte = static_cast<int>(pack) * pack_bytes;
    int row = 0;
    if (job_.packs_per_row != 0) {
      row = static_cast<int>(pack / job_.packs_per_row);
      byte -= row * job_.packs_per_row * pack_bytes;
    }
    const auto rows = static_cast<int>(fan.block.rows);
    const auto bytes = static_cast<int>(fan.block.columns);
    const bool inside = row < (fan.cuts_rows ? std::min(rows, rest) : rows);
    const int left = (fan.cuts_rows ? bytes : std::min(bytes, rest)) - byte;
    return {block + row * fan.pitch + byte, inside ? std::clamp(left, 0, int{pack_bytes}) : 0};
  }

  WEFT_DEVICE void send(std::byte* mailbox, int position, const Pack& pack) const {
    if (!channel_.failed()) channel_.box_in(mailbox).store(position, pack);
  }

  WEFT_DEVICE Pack receive(int peer, int position) {
    const PacketBox box = channel_.box_from(peer);
    Pack pack{};
    channel_.receive([&] { return box.open(box.load(position), pack) ? 0 : only(peer); });
    return pack;
  }

  /// The pack that `rank` has for this rank.
  WEFT_DEVICE Pack take(int rank, int position) {
    return rank == peers_.rank ? load_part(part_of(job_.call.sent, rank, position))
                               : receive(rank, position);
  }

  WEFT_DEVICE void post() const {
    for_each_pack(job_.posts_to, [&](int peer, int position) {
      std::byte* const mailbox = peers_.segments[peer];
      const Part part = part_of(job_.call.sent, peer, position);
      if (part.bytes > 0) send(mailbox, position, load_part(part));
    });
  }

  WEFT_DEVICE void copy() {
    for_each_pack(job_.takes_from, [&](int rank, int position) {
      const Part part = part_of(job_.call.received, rank, position);
      if (part.bytes > 0) store_part(part, take(rank, position));
    });
  }

  /// The barrier also keeps a result from overwriting an input that has yet to be posted.
  WEFT_DEVICE void reduce() {
    const RankSet self = only(peers_.rank);
    const bool keeps = (job_.relays_to & self) != 0;
    const auto result_part = [&](int position) {
      return part_of(job_.call.received, peers_.rank, position);
    };
    for_each_pack(job_.takes_from, [&](int rank, int position) {
      if (result_part(position).bytes > 0) term(rank, position) = take(rank, position);
    });
    team_.sync();
    share_out(team_, depth(), [&](int position) WEFT_INLINED {
      const Part part = result_part(position);
      if (part.bytes == 0) return;
      const bool sums = Element<Arithmetic> || job_.kind != PacketCall::relay;
      const Pack result = sums ? add_up(position) : term(lowest_bit(job_.takes_from), position);
      term(0, position) = result;
      if (keeps) store_part(part, result);
    });
    if (job_.kind == PacketCall::reduce) return;

    // Results follow the posted packs in a box. None is sent if any lane has lost a term.
    channel_.settle();
    for_each_pack(job_.relays_to & ~self, [&](int peer, int position) {
      if (result_part(position).bytes > 0)
        send(peers_.segments[peer], depth() + position, term(0, position));
    });
    for_each_pack(keeps ? ~self : 0, [&](int peer, int position) {
      const Part part = part_of(job_.call.received, peer, position);
      if (part.bytes > 0) store_part(part, receive(peer, depth() + position));
    });
  }

  [[nodiscard]] WEFT_DEVICE Pack& term(int rank, int position) const {
    return scratch_.terms[(rank << job_.depth_bits) + position];
  }

  [[nodiscard]] WEFT_DEVICE Pack add_up(int position) const {
    constexpr int group = Team::reduce_group;
    const auto with = [&](const auto& reducer) WEFT_INLINED {
      return fold<1, group>(reducer, peers_.size, [&](int first, Terms<1, group>& terms) {
        WEFT_UNROLL
        for (int s = 0; s < group; ++s) {
          if (first + s < peers_.size) terms[s][0] = term(first + s, position);
        }
      })[0];
    };
    if constexpr (Element<Arithmetic>) {
      return with(Reducer<Arithmetic>{});
    } else {
      return with_reducer(job_.call, scratch_.scales.data(), with);
    }
  }

  Team team_;
  Channel<Team>& channel_;
  const Peers& peers_;
  const PacketCall& job_;
  PacketScratch& scratch_;
  int first_pack_;
};

template <class Arithmetic, LaneTeam Team>
WEFT_DEVICE void run_packets(Team team, int index, const Peers& peers, const PacketItems& items,
                             PacketScratch& scratch) {
  Channel<Team> channel(team, index, peers, peers.segments);
  channel.open();
  const bool alone = items.call_of_item == nullptr;
  int item = index;
  WEFT_NO_UNROLL
  do {
    const PacketCall& job = items.calls[alone ? 0 : items.call_of_item[item]];
    channel.begin_call(job.call.signature);
    PacketExchange<Team, Arithmetic>(team, channel, peers, job, item, scratch).run();
  } while (!alone && (item += items.teams) < items.count);
  channel.close();
}

}  // namespace weft::device::inline WEFT_PLATFORM
