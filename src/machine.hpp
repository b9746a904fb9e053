#pragma once

#include <algorithm>

#include "weft/device/peers.hpp"
#include "weft/options.hpp"

namespace weft {

/// The model of a rank's links to its peers, in microseconds and bytes per microsecond.
struct LinkFigures {
  double light_round;
  double fenced_round;
  double packet_rate;  ///< Of the payload.
  double rate;
};

/// What plans may know of a host's hardware: the same on all its ranks.
struct Machine {
  Backend backend = Backend::cpu;
  int ranks = 1;
  int teams = 1;
  int team_memory_bytes = 0;
  bool one_device = false;    ///< All ranks share a device, so their links are its memory.
  bool through_host = false;  ///< Devices cannot map each other, so mailboxes are host memory.
  LinkFigures links = usual_links();

  constexpr void go_through_host() {
    through_host = true;
    links = usual_links();
  }

  [[nodiscard]] constexpr int pack_bytes() const { return backend == Backend::cpu ? 64 : 16; }

  /// How many packs a channel's box holds. A packet is half stamps.
  [[nodiscard]] constexpr int box_packs() const {
    return mailboxes().box_bytes / (2 * pack_bytes());
  }

  /// A GPU's slots and boxes share out a fixed budget, but a slot always holds a rank's slice of a
  /// store tile.
  [[nodiscard]] constexpr device::Mailboxes mailboxes() const {
    constexpr int staging_bytes = 32 << 20;
    if (backend == Backend::cpu) {
      return {teams, ranks, 256 << 10, 8 << 10, 128 << 10, 2 << 10, staging_bytes};
    }
    const auto share = [&](int mebibytes, int least, int most) {
      const int each = (mebibytes << 20) / (2 * teams * ranks) / 1024 * 1024;
      return std::clamp(each, round_up(least, 1024), most);
    };
    return {teams,
            ranks,
            share(29, (66 << 10) / ranks + (3 << 10), 256 << 10),
            share(12, 2 << 10, 64 << 10),
            share(14, 2 << 10, 128 << 10),
            share(5, 1 << 10, 32 << 10),
            staging_bytes};
  }

 private:
  /// Those between GPUs are estimates for NVLink; the others are measured.
  [[nodiscard]] constexpr LinkFigures usual_links() const {
    if (backend == Backend::cpu) return {0.2, 0.45, 400, 8e3};
    if (through_host) {
      const int on_one_bus = one_device ? ranks : 1;
      return {3, 6, 8e3 / on_one_bus, 50e3 / on_one_bus};
    }
    if (one_device) return {0.7, 5.5, 6e3 * teams, 20e3 * teams};
    return {1.5, 4, std::min(5e3 * teams, 150e3), std::min(14e3 * teams, 350e3)};
  }
};

}  // namespace weft
