#pragma once

#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A set of ranks, one bit each.
using RankSet = std::uint64_t;

constexpr RankSet only(int rank) { return RankSet{1} << rank; }

template <class Action>
WEFT_DEVICE void for_each_rank(RankSet ranks, const Action& action) {
  WEFT_NO_UNROLL
  for (; ranks != 0; ranks &= ranks - 1) action(lowest_bit(ranks));
}

/// What a lane finds when it looks for signals.
struct Absences {
  RankSet missing = 0;
  RankSet disagreeing = 0;  ///< Those of them that have reached the round in another call.

  /// Says whether `seen` is the flag that is expected of `peer`, and notes it down if not.
  WEFT_DEVICE bool arrived(int peer, std::uint64_t seen, std::uint64_t expected) {
    if (seen == expected) return true;
    missing |= only(peer);
    if (Flag::round(seen) == Flag::round(expected)) disagreeing |= only(peer);
    return false;
  }
};

/// The one way in which a lane waits for other ranks. It shows a long wait to the watchdog, and
/// fails, with the reason in the team's Stalls, if a peer disagrees or the host gives up on it.
class Vigil {
 public:
  WEFT_DEVICE Vigil(const Peers& peers, int team) : peers_(peers), team_(team) {}

  /// Looks once, and says whether to look again. `awaited(peer)` is a flag that names the call.
  template <class Look, class Awaited>
  WEFT_DEVICE bool keep(const Look& look, const Awaited& awaited) {
    // The verdict is read before the signals, because a peer may signal and then leave in good
    // order.
    const bool checking = ++spins_ % spins_per_check == 0;
    const RankSet abandoned = checking ? load_acquire(&peers_.status->abandon) : 0;
    const Absences absent = look();
    if (checking || absent.disagreeing != 0) {
      withdraw(shown_ & ~absent.missing);
      shown_ = absent.missing;
      for_each_rank(shown_, [&](int peer) { store_relaxed(&stall(peer).awaited, awaited(peer)); });
      for_each_rank(absent.disagreeing | (absent.missing & abandoned), [&](int peer) {
        const bool disagrees = (absent.disagreeing & only(peer)) != 0;
        fail(peer, disagrees ? Stall::disagreed : Stall::abandoned);
      });
    }
    if (absent.missing == 0 || failed_) return false;
    relax(spins_);
    return true;
  }

  [[nodiscard]] WEFT_DEVICE bool failed() const { return failed_; }

  /// Says whether the wait succeeded.
  WEFT_DEVICE bool end() {
    if (!failed_) withdraw(shown_);
    return !failed_;
  }

 private:
  [[nodiscard]] WEFT_DEVICE Stall& stall(int peer) const {
    return peers_.stalls[team_ * peers_.size + peer];
  }

  WEFT_DEVICE void withdraw(RankSet ranks) const {
    for_each_rank(ranks, [&](int peer) { store_relaxed(&stall(peer).awaited, std::uint64_t{0}); });
  }

  WEFT_DEVICE void fail(int peer, std::uint32_t outcome) {
    store_release(&stall(peer).outcome, outcome);
    store_release(&peers_.status->failed, 1U);
    failed_ = true;
  }

  const Peers& peers_;
  int team_;
  std::uint64_t spins_ = 0;
  RankSet shown_ = 0;
  bool failed_ = false;
};

/// Waits until `look()` finds nobody missing, and says whether that came about.
template <class Look>
WEFT_DEVICE bool wait(const Peers& peers, int team, std::uint64_t flag, const Look& look) {
  Vigil vigil(peers, team);
  while (vigil.keep(look, [&](int) { return flag; })) {
  }
  return vigil.end();
}

/// Whether an earlier operation of this rank has failed. Lanes may get different answers.
WEFT_DEVICE bool has_failed(const Peers& peers) {
  return load_relaxed(reinterpret_cast<std::uint32_t*>(peers.mailbox)) != 0;
}

/// For one lane of a team that has failed. The first such team keeps its kernel running, so that
/// nothing computes on the output, until the host has passed the error on.
WEFT_DEVICE void hold_stream(const Peers& peers) {
  if (exchange_relaxed(reinterpret_cast<std::uint32_t*>(peers.mailbox), 1U) != 0) return;
  while (has_streams && load_relaxed(&peers.status->release) == 0) relax(2 * spins_per_check);
}

}  // namespace weft::device::inline WEFT_PLATFORM
