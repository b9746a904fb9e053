#pragma once

#include <algorithm>

#include "weft/device/peers.hpp"
#include "weft/options.hpp"

namespace weft {

/// What plans may know of the hardware: the same on every rank of a communicator.
struct Machine {
  Backend backend = Backend::cpu;
  int ranks = 1;
  int teams = 1;
  int team_memory_bytes = 0;
  bool one_device = false;  ///< All ranks share a device, so their links are its memory.

  /// Slots share out a fixed budget, but always hold a rank's slice of a GPU's store tile.
  [[nodiscard]] constexpr device::Mailboxes mailboxes() const {
    constexpr Index budget = 48 << 20;
    constexpr Index largest = 256 << 10;
    const Index smallest = (66 << 10) / ranks + (3 << 10);
    const Index share = backend == Backend::cpu ? largest : budget / (2L * teams * ranks);
    return {teams, ranks, round_up<Index>(std::clamp(share, smallest, largest), 512)};
  }
};

}  // namespace weft
