#pragma once

#include <algorithm>

#include "collectives/kernels.hpp"
#include "weft/device/courier.hpp"
#include "weft/device/tile_all_reduce.hpp"

namespace weft::device::inline WEFT_PLATFORM {

template <class Reduce>
WEFT_DEVICE void with_reduction(Type type, Op op, const Reduce& reduce) {
  visit(type, [&](auto tag) {
    using T = std::conditional_t<sizeof(tag) == 1 && std::is_class_v<decltype(tag)>, std::uint8_t,
                                 decltype(tag)>;
    switch (op) {
      case Op::sum: return reduce(Reduction<T, Op::sum>{});
      case Op::product: return reduce(Reduction<T, Op::product>{});
      case Op::min: return reduce(Reduction<T, Op::min>{});
      default: return reduce(Reduction<T, Op::max>{});
    }
  });
}

/// A plain collective is a fused one without the product: its tiles are chunks of the input, one
/// row high. The output of a copy is a matrix with a row for each sender.
template <LaneTeam Team>
WEFT_DEVICE void run_plain(Team team, int index, const PlainJob& job,
                           typename Courier<Team>::Shared& shared) {
  Courier<Team> courier(team, index, job.exchange, shared);
  if (job.kind == PlainJob::barrier) {
    courier.channel().open();
    courier.channel().exchange();
    courier.channel().close();
    return;
  }
  courier.open();
  const Index chunk = job.exchange.parcel.columns;
  for (Index first = index * chunk; first < job.count; first += job.teams * chunk) {
    const auto parcel = [&](Index block, Index row) {
      const std::byte* data =
          job.send + (block * job.count + first) * job.exchange.out.element_bytes;
      return Parcel{{const_cast<std::byte*>(data), 0},
                    {row, first, 1, std::min(chunk, job.count - first)}};
    };
    const int rank = job.exchange.peers.rank;
    if (job.kind == PlainJob::all_gather) {
      courier.broadcast(parcel(0, rank));
    } else if (job.kind == PlainJob::all_to_all) {
      courier.scatter([&](int peer) { return parcel(peer, rank); });
    } else {
      TileAllReduce(courier, parcel(0, 0)).run([&](const auto& reduce) {
        with_reduction(job.type, job.op, reduce);
      });
    }
  }
  courier.close();
}

}  // namespace weft::device::inline WEFT_PLATFORM
