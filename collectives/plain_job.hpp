#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/itinerary.hpp"
#include "collectives/traffic.hpp"
#include "weft/device/peers.hpp"
#include "weft/reduction.hpp"

// What the kernels of the plain collectives are told. A warp takes 2 ns for an instruction and 100
// for a jump to code that is not in its cache, so the host works out all that it can.

namespace weft {

/// The blocks of a rank's input or output, which lie `step` bytes apart. All are one and the same
/// unless the buffer is cut; then the last ones may be smaller.
struct Fan {
  std::byte* data;
  Index pitch;
  Index step;
  Shape block;
  Index extent;  ///< With `each`, of the axis that is cut, or else of the bytes with `each` zero.
  Index each;
  bool cuts_rows;

  [[nodiscard]] constexpr std::byte* at(int place) const { return data + place * step; }

  [[nodiscard]] constexpr Shape shape(int place, bool is_last) const {
    const Index rest = extent - place * each;
    const Index along = is_last ? rest : std::min(rest, cuts_rows ? block.rows : block.columns);
    return cuts_rows ? Shape{along, block.columns} : Shape{block.rows, along};
  }
};

/// An output of this size would push all else out of the cache.
inline constexpr Index beyond_cache_bytes = 8 << 20;

struct PlainCall {
  Fan sent;
  Fan received;
  std::uint32_t signature;
  Type type;
  Reduction reduction;
};

/// A collective that fits the packet boxes. Each block is numbered in packs, row by row, and each
/// of the call's *items* is a run of 2^`depth_bits` of them, which one team moves in one round.
struct PacketCall {
  /// What this rank does with the blocks that it takes.
  enum Kind : std::uint8_t { copy, reduce, reduce_and_relay, relay, barrier };

  /// The packs of an item, from all ranks, that a team has room to reduce.
  static constexpr int most_terms = 3072;

  PlainCall call;
  device::RankSet posts_to;
  device::RankSet takes_from;  ///< May include this rank.
  device::RankSet relays_to;   ///< Those who want the results; may include this rank.
  int packs_per_row;           ///< Zero if there is only one row.
  int depth_bits;
  int items;
  int first_item;
  Kind kind;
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

  [[nodiscard]] constexpr PacketItems view() const {
    return {items, teams, calls.data(), Capacity == 1 ? nullptr : call_of_item.data()};
  }
};

struct BulkJob {
  /// Where a rank's peers find its buffers. An address is not valid if they must not.
  struct Published {
    device::HeapAddress in;
    device::HeapAddress out;
  };

  device::Peers peers;
  Traffic traffic;
  PlainCall call;
  Published published;
  int teams;
  bool declares;        ///< Whether ranks first tell each other of their buffers and scales.
  bool streams_output;  ///< Past the cache, which it would not fit.
  /// Only those that this rank's own buffers leave possible are filled in.
  std::array<Itinerary, 4> itineraries;

  static constexpr int choice(bool inputs_open, bool outputs_open) {
    return (inputs_open ? 1 : 0) + (outputs_open ? 2 : 0);
  }
};

}  // namespace weft
