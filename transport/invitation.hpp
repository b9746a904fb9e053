#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "src/unix_socket.hpp"
#include "transport/stream_socket.hpp"
#include "weft/connect.hpp"

namespace weft {

/// What a unique id says: where the ranks meet, and how they and their usher know each other.
struct Invitation {
  using Secret = std::array<std::uint64_t, 2>;
  using Greeting = unix_socket::Name;
  static constexpr std::size_t most_addresses = 3;

  Greeting greeting;   ///< The usher opens with this, which also names its socket on its own host.
  Secret password;     ///< A rank says this,
  Secret countersign;  ///< and the usher this: once it has gone, anyone may take its address.
  std::vector<stream_socket::Address> addresses;  ///< For other hosts.

  [[nodiscard]] stream_socket::Address local_address() const;
};

/// Listens at `near`, and at up to `most_addresses` of the interfaces, if any are given, which it
/// adds to `far`. An empty list stands for all.
std::vector<Descriptor> listen_near_and_far(stream_socket::Address near,
                                            const std::optional<std::string>& interfaces,
                                            std::vector<stream_socket::Address>& far);

UniqueId encode(const Invitation& invitation);
/// Throws if these bytes are no id.
Invitation decode(const UniqueId& id);

/// A rank's part of one all-gather. Only `bytes` of the data are valid.
struct Request {
  Invitation::Secret password;
  std::int32_t rank;
  std::int32_t size;
  std::int64_t timeout_ms;
  std::uint64_t bytes;
  std::array<std::byte, 2048> data;
};

/// Followed by all ranks' parts, or by the reason for a failure.
struct Reply {
  Invitation::Secret countersign;
  std::uint32_t failed;
  ErrorCode code;
  std::uint64_t bytes;
};

}  // namespace weft
