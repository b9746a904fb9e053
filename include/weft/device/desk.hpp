#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/shape.hpp"

// Where a rank's kernels and a proxy thread leave work for each other. It lies in host memory,
// and each word has one writing side. Counts may wrap.
//
// Ordering. Whoever raises a count releases, at system scope, the entries and the data that it
// stands for, and the other side acquires them.

namespace weft::device {

/// A rank may have so many, each with a desk and connections of its own.
inline constexpr int most_proxies = 4;

/// A kernel's request to the proxy.
struct Order {
  enum Kind : std::uint8_t {
    receive,  ///< These two are of memory that the network reaches.
    send,
    receive_message,  ///< These are of any memory, and wait for `serve`.
    send_message,
    serve,  ///< `bytes` teams now run errands, until the messages are done.
  };

  std::byte* data;
  Index bytes;
  std::uint32_t signature;
  std::uint16_t peer;
  Kind kind;
};

/// The proxy's request to one team: a copy between a message and memory that the network reaches.
struct Errand {
  static constexpr Index dismissal = -1;  ///< In place of the bytes.

  std::byte* from;
  std::byte* to;
  Index bytes;
  std::uint32_t issued;
  alignas(128) std::uint32_t served;
};

struct Desk {
  /// More than any call has unfinished, and every call finishes its own.
  static constexpr int most_orders = 1 << 14;
  static constexpr int most_servers = 8;

  alignas(128) std::uint32_t posted;
  alignas(128) std::uint32_t done;  ///< So many orders have finished, with none left out.
  std::array<Errand, most_servers> errands;
  std::array<Order, most_orders> orders;  ///< A ring.
};

}  // namespace weft::device
