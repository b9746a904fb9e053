#pragma once

#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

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

/// What a lane has told the watchdog of a long wait, and heard back.
struct Standing {
  RankSet shown = 0;
  RankSet abandoned = 0;
  bool failed = false;
};

/// The slow path of a wait. It acts on the verdict that it read the time before, and so before the
/// signals were last looked for, because a peer may signal and then leave in good order.
WEFT_OUT_OF_LINE Standing consult_watchdog(Status* status, Stall* stalls, Standing before,
                                           Absences absent, std::uint64_t awaited) {
  for_each_rank(before.shown | absent.missing, [&](int peer) {
    store_relaxed(&stalls[peer].awaited, (absent.missing & only(peer)) != 0 ? awaited : 0);
  });
  const RankSet hopeless = absent.disagreeing | (absent.missing & before.abandoned);
  for_each_rank(hopeless, [&](int peer) {
    const bool disagrees = (absent.disagreeing & only(peer)) != 0;
    store_release<std::uint32_t>(&stalls[peer].outcome,
                                 disagrees ? Stall::disagreed : Stall::abandoned);
    store_release(&status->failed, 1U);
  });
  return {absent.missing, absent.missing != 0 ? load_acquire(&status->abandon) : 0, hopeless != 0};
}

/// The one way in which a lane waits for other ranks. It shows a long wait to the watchdog, and
/// fails, with the reason in the team's Stalls, if a peer disagrees or the host gives up on it.
class Vigil {
 public:
  WEFT_DEVICE Vigil(const Peers& peers, int team) : peers_(peers), team_(team) {}

  /// Takes what one look found, and says whether to look again. `awaited()` is a flag that names
  /// the call. A wait that has not failed must end with a look that found everybody.
  template <class Awaited>
  WEFT_DEVICE bool keep(const Absences& absent, const Awaited& awaited) {
    const bool over = absent.missing == 0;
    if (over ? standing_.shown != 0 : ++spins_ % spins_per_check == 0 || absent.disagreeing != 0) {
      standing_ = consult_watchdog(peers_.status, peers_.stalls + Index{team_} * peers_.size,
                                   standing_, absent, awaited());
    }
    if (over || failed()) return false;
    relax(spins_);
    return true;
  }

  [[nodiscard]] WEFT_DEVICE bool failed() const { return standing_.failed; }

 private:
  const Peers& peers_;
  int team_;
  std::uint32_t spins_ = 0;
  Standing standing_;
};

/// Waits until `look()` finds nobody missing, and says whether that came about.
template <class Look>
WEFT_DEVICE bool wait(const Peers& peers, int team, std::uint64_t flag, const Look& look) {
  Vigil vigil(peers, team);
  while (vigil.keep(look(), [&] { return flag; })) {
  }
  return !vigil.failed();
}

/// Whether an earlier operation of this rank has failed. Lanes may get different answers.
WEFT_DEVICE bool has_failed(const Peers& peers) {
  return load_relaxed(reinterpret_cast<std::uint32_t*>(peers.home)) != 0;
}

/// Says whether a peer has not failed, and tells the watchdog if it has. A rank that has failed has
/// its buffers back, whatever it had declared or lent, and sets this word before its host can know.
WEFT_DEVICE bool is_sound(const Peers& peers, int team, int peer, std::uint64_t flag) {
  if (load_acquire(reinterpret_cast<std::uint32_t*>(peers.segments[peer])) == 0) return true;
  consult_watchdog(peers.status, peers.stalls + Index{team} * peers.size, {.abandoned = only(peer)},
                   {only(peer)}, flag);
  return false;
}

/// For one lane of a team that has failed. The first such team keeps its kernel running, so that
/// nothing computes on the output, until the host has passed the error on.
WEFT_OUT_OF_LINE void hold_stream(std::byte* home, const Status* status) {
  if (exchange_relaxed(reinterpret_cast<std::uint32_t*>(home), 1U) != 0) return;
  while (has_streams && load_relaxed(&status->release) == 0) relax(2 * spins_per_check);
}

}  // namespace weft::device::inline WEFT_PLATFORM
