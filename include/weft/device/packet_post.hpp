#pragma once

#include <array>

#include "weft/device/channel.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Where a pack lies in the box that two ranks share.
struct Pigeonhole {
  int peer;
  int position;
};

/// Lets a team of few lanes move many packets in a light round: each lane has a group of loads in
/// flight.
template <LaneTeam Team>
class PacketPost {
 public:
  static constexpr int group = Team::lanes == 1 ? 1 : 4;
  using Packs = std::array<Pack, group>;

  WEFT_DEVICE PacketPost(Team team, Channel<Team>& channel) : team_(team), channel_(channel) {}

  /// Calls `use(i, load(i))` for each i below `count`, on one lane each.
  template <class Load, class Use>
  WEFT_DEVICE void for_each_loaded(int count, const Load& load, const Use& use) const {
    for_each_group(
        count,
        [&](int first, int size) WEFT_INLINED {
          Packs packs{};
          WEFT_UNROLL
          for (int i = 0; i < group; ++i) {
            if (i < size) packs[i] = load(first + i * Team::lanes);
          }
          return packs;
        },
        use);
  }

  /// The same for the packs that arrive in `hole_of(i)`.
  template <class HoleOf, class Use>
  WEFT_DEVICE void for_each_received(int count, const HoleOf& hole_of, const Use& use) const {
    for_each_group(
        count,
        [&](int first, int size) WEFT_INLINED {
          return receive(size, [&](int i) { return hole_of(first + i * Team::lanes); });
        },
        use);
  }

  /// Waits for the first `count` of a group of packs.
  template <class HoleOf>
  [[nodiscard]] WEFT_DEVICE Packs receive(int count, const HoleOf& hole_of) const {
    Packs packs{};
    std::array<Pigeonhole, group> holes{};
    WEFT_UNROLL
    for (int i = 0; i < group; ++i) holes[i] = hole_of(i < count ? i : 0);
    channel_.receive([&] {
      std::array<PacketBox::Packet, group> packets{};
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) {
        packets[i] = channel_.box_from(holes[i].peer).load(holes[i].position);
      }
      int missing = -1;
      WEFT_UNROLL
      for (int i = 0; i < group; ++i) {
        if (!channel_.box_from(holes[i].peer).open(packets[i], packs[i])) missing = holes[i].peer;
      }
      return missing < 0 ? 0 : only(missing);
    });
    return packs;
  }

  WEFT_DEVICE void send_to_all(const Peers& peers, int position, const Pack& pack) const {
    WEFT_NO_UNROLL
    for (int step = 1; step <= peers.size; ++step) channel_.send(peers.after(step), position, pack);
  }

 private:
  /// `use` is compiled once, because code that runs only once is slow to fetch.
  template <class Fetch, class Use>
  WEFT_DEVICE void for_each_group(int count, const Fetch& fetch, const Use& use) const {
    WEFT_NO_UNROLL
    for (int next = team_.lane(); next < count;) {
      Packs packs = fetch(next, static_cast<int>(ceil_div<unsigned>(count - next, Team::lanes)));
      WEFT_NO_UNROLL
      for (int i = 0; i < group && next < count; ++i, next += Team::lanes) {
        use(next, packs[0]);
        WEFT_UNROLL
        for (int j = 1; j < group; ++j) packs[j - 1] = packs[j];
      }
    }
  }

  Team team_;
  Channel<Team>& channel_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
