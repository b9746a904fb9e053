#pragma once

#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A set of ranks, one bit each.
using RankSet = std::uint64_t;

template <class Action>
WEFT_DEVICE void for_each_rank(RankSet ranks, const Action& action) {
  WEFT_NO_UNROLL
  for (; ranks != 0; ranks &= ranks - 1) action(lowest_bit(ranks));
}

/// The one place where a rank waits for others. Returns true once `flag_of(peer)` equals `expected`
/// for all `senders`; what each did before its store_release of the flag is then visible.
///
/// Returns false, with the reason in the team's Stalls, if one reaches the round in another call
/// or the host gives up on it.
template <class FlagOf>
WEFT_DEVICE bool wait(RankSet senders, const FlagOf& flag_of, std::uint64_t expected,
                      const Peers& peers, int team) {
  bool failed = false;
  for (std::uint64_t spins = 1; senders != 0 && !failed; ++spins) {
    // The verdict is read before the flags, because a peer may signal and then leave in good order.
    const bool checking = spins % spins_per_check == 0;
    const RankSet abandoned = checking ? load_acquire(&peers.status->abandon) : 0;
    for_each_rank(senders, [&](int peer) {
      const std::uint64_t seen = load_acquire(flag_of(peer));
      Stall& stall = peers.stalls[team * peers.size + peer];
      if (seen == expected) {
        senders &= ~(RankSet{1} << peer);
        if (spins >= spins_per_check) store_relaxed(&stall.awaited, std::uint64_t{0});
        return;
      }
      const bool disagrees = Flag::round(seen) == Flag::round(expected);
      if (checking || disagrees) store_relaxed(&stall.awaited, expected);
      if (disagrees || ((abandoned >> peer) & 1) != 0) {
        store_release<std::uint32_t>(&stall.outcome,
                                     disagrees ? Stall::disagreed : Stall::abandoned);
        store_release(&peers.status->failed, 1U);
        failed = true;
      }
    });
    if (senders != 0) relax(spins);
  }
  return !failed;
}

/// Keeps a failed kernel running, so that nothing computes on its output, until the host has
/// passed the error on.
WEFT_DEVICE void hold_stream(const Status* status) {
  while (has_streams && load_relaxed(&status->release) == 0) relax(2 * spins_per_check);
}

}  // namespace weft::device::inline WEFT_PLATFORM
