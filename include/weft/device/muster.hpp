#pragma once

#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

WEFT_DEVICE Tally& tally_of(const Peers& peers) {
  return *reinterpret_cast<Tally*>(peers.mailbox + Mailboxes::tally_offset());
}

/// Waits for running teams of this rank. That needs no Vigil: they count also after a failure, so
/// it lasts no longer than their own waits.
WEFT_DEVICE void await_count(const std::uint32_t& count, int expected) {
  for (std::uint32_t spins = 0; load_on_device(&count) != static_cast<std::uint32_t>(expected);) {
    relax(++spins);
  }
}

/// Lets the teams of one kernel depend on each other. A team may wait only for work that a running
/// team has taken on, so that the kernel still finishes however few of its blocks are resident,
/// provided that they start in order.
///
/// Ordering. `count` releases what the whole team has done or acquired, from peers too, and
/// `await_count` acquires it. Both ends are on one device, so its scope is enough.
template <LaneTeam Team>
class Muster {
 public:
  WEFT_DEVICE Muster(Team team, int teams, const Peers& peers)
      : team_(team), teams_(teams), peers_(peers) {}

  WEFT_DEVICE void arrive() const {
    if (team_.lane() == 0) increment_on_device(&tally().arrived);
  }

  [[nodiscard]] WEFT_DEVICE bool all_arrived() const {
    return ask([&] { return load_on_device(&tally().arrived) == teams_; });
  }

  WEFT_DEVICE void count(std::uint32_t& counter) const {
    team_.sync();
    if (team_.lane() == 0) add_on_device(&counter, 1);
  }

  WEFT_DEVICE void await(const std::uint32_t& counter, int expected) const {
    if (team_.lane() == 0) await_count(counter, expected);
    team_.sync();
  }

  /// Takes a channel for one turn, once the turn before is over; false if another team has.
  /// Whoever takes it ends the turn with `count(turns_of(channel))`.
  [[nodiscard]] WEFT_DEVICE bool claim(int channel, int turn) const {
    return ask([&] {
      const std::uint32_t free = 2 * turn;
      for (std::uint32_t spins = 0;; relax(++spins)) {
        const std::uint32_t seen = replace_on_device(&turns_of(channel), free, free + 1);
        if (seen >= free) return seen == free;
      }
    });
  }

  /// A team's last call. The last team of all is told so, and leaves the counters at zero.
  [[nodiscard]] WEFT_DEVICE bool leave(int channels) const {
    team_.sync();
    if (!ask([&] { return add_on_device(&tally().left, 1) + 1 == teams_; })) return false;
    share_out(team_, channels, [&](int channel) { turns_of(channel) = 0; });
    if (team_.lane() == 0) tally() = {};
    return true;
  }

  [[nodiscard]] WEFT_DEVICE Tally& tally() const { return tally_of(peers_); }

  [[nodiscard]] WEFT_DEVICE std::uint32_t& turns_of(int channel) const {
    return *reinterpret_cast<std::uint32_t*>(peers_.mailbox + Mailboxes::turns_offset(channel));
  }

 private:
  /// One lane answers for all.
  template <class Question>
  [[nodiscard]] WEFT_DEVICE bool ask(const Question& question) const {
    return team_.any(team_.lane() == 0 && question());
  }

  Team team_;
  std::uint32_t teams_;
  const Peers& peers_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
