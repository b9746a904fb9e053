#pragma once

#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

WEFT_DEVICE Tally& tally_of(const Peers& peers) {
  return *reinterpret_cast<Tally*>(peers.home + Mailboxes::tally_offset());
}

/// Waits for running teams of this rank. That needs no Vigil: they count also after a failure, so
/// it lasts no longer than their own waits.
WEFT_DEVICE void await_count(const std::uint32_t& count, int expected) {
  for (std::uint32_t spins = 0; load_on_device(&count) != static_cast<std::uint32_t>(expected);) {
    relax(++spins);
  }
}

/// Lets the teams of one kernel, its *members*, depend on each other. A team may wait only for work
/// that a running team has taken on, so that the kernel still finishes however few of its blocks
/// are resident, provided that they start in order.
///
/// Ordering. `count` releases what the whole team has done or acquired, from peers too, and
/// `await_count` acquires it. Both ends are on one device, so its scope is enough.
template <LaneTeam Team>
class Muster {
 public:
  WEFT_DEVICE Muster(Team team, int member, int size, const Peers& peers)
      : team_(team), member_(member), size_(size), peers_(peers) {}

  [[nodiscard]] WEFT_DEVICE int member() const { return member_; }
  [[nodiscard]] WEFT_DEVICE int size() const { return static_cast<int>(size_); }

  WEFT_DEVICE void arrive() const {
    if (team_.lane() == 0) increment_on_device(&tally().arrived);
  }

  [[nodiscard]] WEFT_DEVICE bool all_arrived() const {
    return ask([&] { return load_on_device(&tally().arrived) == size_; });
  }

  /// Gives the others as long as blocks take to start when there is room for them.
  [[nodiscard]] WEFT_DEVICE bool all_arrive_soon() const {
    constexpr int patience = 32;
    for (int look = 0; look < patience; ++look) {
      if (all_arrived()) return true;
    }
    return false;
  }

  WEFT_DEVICE void count(std::uint32_t& counter) const {
    finish_pushes(team_);
    team_.sync();
    if (team_.lane() == 0) add_on_device(&counter, 1);
  }

  WEFT_DEVICE void await(const std::uint32_t& counter, int expected) const {
    if (team_.lane() == 0) await_count(counter, expected);
    team_.sync();
  }

  /// Says whether a channel is this member's for the rest of the kernel. It is the first's to ask.
  [[nodiscard]] WEFT_DEVICE bool claim(int channel) const {
    return ask([&] {
      const std::uint32_t self = member_ + 1;
      const std::uint32_t owner = replace_on_device(&owner_of(channel), 0, self);
      return owner == 0 || owner == self;
    });
  }

  /// A team's last call. The last team of all is told so, and leaves the counters at zero.
  [[nodiscard]] WEFT_DEVICE bool leave(int channels) const {
    team_.sync();
    if (!ask([&] { return add_on_device(&tally().left, 1) + 1 == size_; })) return false;
    share_out(team_, channels, [&](int channel) { owner_of(channel) = 0; });
    if (team_.lane() == 0) tally() = {};
    return true;
  }

  [[nodiscard]] WEFT_DEVICE Tally& tally() const { return tally_of(peers_); }

 private:
  /// Counted from 1.
  [[nodiscard]] WEFT_DEVICE std::uint32_t& owner_of(int channel) const {
    return *reinterpret_cast<std::uint32_t*>(peers_.home + Mailboxes::owner_offset(channel));
  }

  /// One lane answers for all.
  template <class Question>
  [[nodiscard]] WEFT_DEVICE bool ask(const Question& question) const {
    return team_.any(team_.lane() == 0 && question());
  }

  Team team_;
  int member_;
  std::uint32_t size_;
  const Peers& peers_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
