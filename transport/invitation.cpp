#include "transport/invitation.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <span>

#include "src/text.hpp"

namespace weft {

namespace {

using stream_socket::Address;

/// Changes with the layout of the id, or of the messages.
constexpr std::array<char, 8> format{'w', 'e', 'f', 't', '-', 'i', 'd', '2'};

/// An IPv4 address is mapped into IPv6. The port is zero if there is none.
struct Endpoint {
  in6_addr host;
  in_port_t port;
  std::uint16_t unused;
};

struct Layout {
  std::array<char, 8> format;
  Invitation::Secret password;
  Invitation::Secret countersign;
  Invitation::Greeting greeting;
  std::array<char, 5> unused;
  std::array<Endpoint, Invitation::most_addresses> endpoints;
  std::uint64_t checksum;
};

/// FNV-1a. Unlike std::hash, it is the same in every build.
std::uint64_t checksum_of(const Layout& layout) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte :
       std::as_bytes(std::span(&layout, 1)).first(offsetof(Layout, checksum))) {
    hash = (hash ^ static_cast<unsigned>(byte)) * 0x100000001b3;
  }
  return hash;
}

Endpoint endpoint_of(const Address& address) {
  if (address.name.ss_family == AF_INET6) {
    return {address.as<sockaddr_in6>().sin6_addr, address.as<sockaddr_in6>().sin6_port, 0};
  }
  const auto& name = address.as<sockaddr_in>();
  return {std::bit_cast<in6_addr>(std::array{0U, 0U, htonl(0xffff), name.sin_addr.s_addr}),
          name.sin_port, 0};
}

Address address_of(const Endpoint& endpoint) {
  if (!IN6_IS_ADDR_V4MAPPED(&endpoint.host)) {
    return Address::of(sockaddr_in6{AF_INET6, endpoint.port, 0, endpoint.host, 0});
  }
  return Address::of(sockaddr_in{AF_INET, endpoint.port, {endpoint.host.s6_addr32[3]}, {}});
}

}  // namespace

Address Invitation::local_address() const {
  const unix_socket::Address address = unix_socket::address_named(greeting);
  return Address::of(address.name, address.length);
}

std::vector<Descriptor> listen_near_and_far(Address near,
                                            const std::optional<std::string>& interfaces,
                                            std::vector<Address>& far) {
  std::vector<Descriptor> listeners;
  check_system(listeners.emplace_back(stream_socket::listen(near)).number(), "naming a socket");
  if (!interfaces) return listeners;
  for (Address& address : stream_socket::own_addresses(*interfaces)) {
    if (far.size() == Invitation::most_addresses) break;
    Descriptor listener = stream_socket::listen(address);
    if (!listener.valid()) continue;
    listeners.push_back(std::move(listener));
    far.push_back(address);
  }
  return listeners;
}

UniqueId encode(const Invitation& invitation) {
  Layout layout{format, invitation.password, invitation.countersign, invitation.greeting, {}, {},
                0};
  std::ranges::transform(invitation.addresses, layout.endpoints.begin(), endpoint_of);
  layout.checksum = checksum_of(layout);
  return std::bit_cast<UniqueId>(layout);
}

Invitation decode(const UniqueId& id) {
  const auto layout = std::bit_cast<Layout>(id);
  if (layout.format != format || layout.checksum != checksum_of(layout)) {
    fail(ErrorCode::invalid_argument,
         "connect: id is not from this version's unique_id, or not all its 128 bytes were copied");
  }
  Invitation invitation{layout.greeting, layout.password, layout.countersign, {}};
  for (const Endpoint& endpoint : layout.endpoints) {
    if (endpoint.port != 0) invitation.addresses.push_back(address_of(endpoint));
  }
  return invitation;
}

}  // namespace weft
