#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/descriptor.hpp"
#include "transport/deadline.hpp"

// Streams of bytes, over TCP or within a host. The sockets never block.

namespace weft::stream_socket {

struct Address {
  sockaddr_storage name;
  socklen_t length;

  template <class Name>
  static Address of(const Name& name, socklen_t length = sizeof(Name)) {
    Address address{{}, length};
    *reinterpret_cast<Name*>(&address.name) = name;
    return address;
  }

  template <class Name>
  [[nodiscard]] const Name& as() const {
    return reinterpret_cast<const Name&>(name);
  }
};

std::string to_string(const Address& address);

/// This host's addresses, with no port, those that others most likely reach first. `interfaces`
/// lists their names with commas between; if it is empty, all but loopback
/// are taken.
std::vector<Address> own_addresses(const std::string& interfaces);

/// Fills in the port. Not valid if the address cannot be had.
Descriptor listen(Address& address);
/// Not valid if no connection is pending; nothing if the process has no descriptor left.
std::optional<Descriptor> accept(const Descriptor& listener);
/// Not valid if it is refused at once. A later refusal shows as a hang-up.
Descriptor begin_connecting(const Address& address);

/// False if the other end has gone, or the deadline comes first.
bool send(const Descriptor& socket, std::span<const std::byte> bytes, Deadline deadline);
/// How many bytes there were to take; nothing if the other end has gone.
std::optional<std::size_t> receive_some(const Descriptor& socket, std::span<std::byte> into);

}  // namespace weft::stream_socket
