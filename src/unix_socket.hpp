#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "src/descriptor.hpp"

// Message sockets between processes of one host. Their names are abstract, so they leave no file.

namespace weft::unix_socket {

struct Address {
  sockaddr_un name;
  socklen_t length;
};

using Name = std::array<char, 15>;

/// One that no other host has.
Name random_name();
Address address_named(const Name& name);

/// Under a random name.
Descriptor listen();
Address address_of(const Descriptor& listener);
/// Not valid if nobody listens there.
Descriptor connect(const Address& address);
bool is_of_this_user(const Descriptor& socket);
/// Not valid if no connection is pending.
Descriptor accept(const Descriptor& listener);

/// Two that are joined, and never wait.
std::pair<Descriptor, Descriptor> pair();

/// Passes `file` along if it is valid. False if the other end has gone, or with EAGAIN, is full.
bool send(const Descriptor& socket, std::span<const std::byte> message, const Descriptor& file);

struct Received {
  std::size_t bytes = 0;  ///< The message's whole length; 0 if there was none.
  Descriptor file;
};

/// Does not wait.
Received receive(const Descriptor& socket, std::span<std::byte> into);
/// The same, but leaves the message where it is, and returns only its length.
std::size_t peek(const Descriptor& socket, std::span<std::byte> into);

}  // namespace weft::unix_socket
