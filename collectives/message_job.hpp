#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/desk.hpp"
#include "weft/device/peers.hpp"

namespace weft {

enum Direction : std::uint8_t { inward, outward };

/// A send or a receive.
struct Message {
  std::byte* data;
  Index bytes;
  device::HeapAddress heap;
  /// If there are counts, the kernel takes the length from number `block` of them. It takes the
  /// start from the offsets, or else from the counts before it, unless `data` is the start.
  const std::size_t* counts;
  const std::size_t* offsets;
  std::uint32_t signature;
  std::uint16_t block : 11;
  std::uint16_t element_bytes : 5;
  std::uint16_t peer : 11;
  Direction direction : 1;
  bool data_is_start : 1;

  [[nodiscard]] constexpr int queue() const { return 2 * peer + direction; }

  /// Its first byte, from `data`, and its length. Only a kernel can read counts.
  [[nodiscard]] constexpr Range range() const {
    if (counts == nullptr) return {0, bytes};
    std::size_t first = 0;
    if (offsets != nullptr) {
      first = offsets[block];
    } else if (!data_is_start) {
      for (int i = 0; i < block; ++i) first += counts[i];
    }
    return {static_cast<Index>(first * element_bytes),
            static_cast<Index>(counts[block] * element_bytes)};
  }
};

inline constexpr int max_messages = 4096;
static_assert(max_messages * sizeof(Message) <= device::Mailboxes::list_bytes);

/// A message is cut into a *stripe* for each of the first teams; both ends know how from its
/// length.
struct Striping {
  static constexpr Index multiple = 512;

  int teams;
  int least_bytes;
  int most_packet_bytes;

  [[nodiscard]] constexpr Index stripe_bytes(Index bytes) const {
    if (bytes <= Index{teams} * least_bytes) return least_bytes;
    return round_up(ceil_div<Index>(bytes, teams), multiple);
  }

  [[nodiscard]] constexpr bool goes_in_packets(Index bytes) const {
    return std::min(bytes, stripe_bytes(bytes)) <= most_packet_bytes;
  }
};

/// Goes with a list of messages that is sorted by queue.
struct MessageJob {
  device::Peers peers;
  Striping striping;
  int teams;
  std::array<std::uint16_t, 2 * device::max_ranks + 1> first_of_queue;
  // Only if there are also messages for other hosts, for which the first teams run errands.
  device::Desk* desk = nullptr;
  int servers = 0;
  std::uint32_t remote_signature = 0;
};

}  // namespace weft
