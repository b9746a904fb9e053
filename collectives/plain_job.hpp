#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/traffic.hpp"
#include "weft/device/peers.hpp"
#include "weft/reduction.hpp"

// What the kernels of the plain collectives are told.

namespace weft {

/// A rank's input or output.
struct Side {
  std::byte* data;
  Index pitch;

  [[nodiscard]] constexpr std::byte* at(Spot spot) const {
    return data + spot.row * pitch + spot.byte;
  }
};

struct PlainCall {
  Traffic traffic;
  Side in;
  Side out;
  std::uint32_t signature;
  Type type;
  Reduction reduction;
};

/// A collective that fits the packet boxes. Each block is numbered in packs, row by row, and each
/// of the call's *items* is a run of `depth` of them, which one team moves in one round.
struct PacketCall {
  PlainCall call;
  int packs_per_row;
  int depth;
  int items;
  int first_item;
  bool is_barrier;
};

/// The items of a launch. Team t takes items t, t + teams, and so on.
struct PacketItems {
  int count;
  int teams;
  const PacketCall* calls;
  const std::uint8_t* call_of_item;  ///< Null if there is only one call.
};

/// Calls that share a launch.
template <int Capacity>
struct PacketJob {
  static constexpr int most_items = Capacity == 1 ? 1 : 8 * Capacity;

  device::Peers peers;
  int items;
  int teams;
  std::array<PacketCall, Capacity> calls;
  std::array<std::uint8_t, most_items> call_of_item;
  bool early = false;

  [[nodiscard]] constexpr PacketItems view() const {
    return {items, teams, calls.data(), Capacity == 1 ? nullptr : call_of_item.data()};
  }
};

/// Each block is cut into *pieces*, numbered row by row. In each turn, a team takes the next
/// `depth` of every block, which fit a slot.
struct Pieces {
  int rows;
  int bytes;
  int pitch;  ///< In a slot.
  int depth;
  Index per_row;
  Index count;
};

struct BulkJob {
  /// Where a rank's peers find its buffers. An address is not valid if they must not.
  struct Published {
    device::HeapAddress in;
    device::HeapAddress out;
  };

  device::Peers peers;
  PlainCall call;
  Published published;
  Pieces pieces;
  int teams;
  bool declares;        ///< Whether ranks first tell each other of their buffers and scales.
  bool prefers_stores;  ///< To loads, where either could reach the peers' buffers.
};

}  // namespace weft
