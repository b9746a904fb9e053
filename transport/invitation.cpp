#include "transport/invitation.hpp"

#include <bit>
#include <climits>
#include <cstring>
#include <span>

#include "src/text.hpp"

namespace weft {

namespace {

/// Changes with the layout of the id, or of the messages.
constexpr std::array<char, 8> format{'w', 'e', 'f', 't', '-', 'i', 'd', '1'};

struct Layout {
  std::array<char, 8> format;
  Invitation::Secret password;
  Invitation::Secret countersign;
  std::uint64_t host;
  std::array<char, 15> socket_name;
  std::uint8_t socket_name_bytes;
  std::array<std::byte, 56> network;  ///< Unused: room for three IPv6 addresses with ports.
  std::uint64_t checksum;
};

/// FNV-1a. Unlike std::hash, it is the same in every build.
std::uint64_t digest(std::span<const std::byte> bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte : bytes) hash = (hash ^ static_cast<unsigned>(byte)) * 0x100000001b3;
  return hash;
}

std::uint64_t checksum_of(const Layout& layout) {
  return digest(std::as_bytes(std::span(&layout, 1)).first(offsetof(Layout, checksum)));
}

std::uint64_t this_host() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  check_system(gethostname(name.data(), HOST_NAME_MAX), "reading the host name");
  return digest(std::as_bytes(std::span(name)));
}

}  // namespace

UniqueId encode(const Invitation& invitation) {
  Layout layout{format, invitation.password, invitation.countersign, this_host(), {}, 0, {}, 0};
  // The kernel's names take six bytes.
  layout.socket_name_bytes = invitation.address.length - sizeof(sa_family_t);
  std::memcpy(layout.socket_name.data(), invitation.address.name.sun_path,
              layout.socket_name.size());
  layout.checksum = checksum_of(layout);
  return std::bit_cast<UniqueId>(layout);
}

Invitation decode(const UniqueId& id) {
  const auto layout = std::bit_cast<Layout>(id);
  if (layout.format != format || layout.checksum != checksum_of(layout) ||
      layout.socket_name_bytes > layout.socket_name.size() || layout.socket_name[0] != '\0') {
    fail(ErrorCode::invalid_argument,
         "connect: id is not from this version's unique_id, or not all its 128 bytes were copied");
  }
  if (layout.host != this_host()) {
    fail(ErrorCode::unsupported, "connect: id is from another host; all ranks must be on one");
  }
  unix_socket::Address address{{AF_UNIX, {}}, sizeof(sa_family_t)};
  std::memcpy(address.name.sun_path, layout.socket_name.data(), layout.socket_name_bytes);
  address.length += layout.socket_name_bytes;
  return {address, layout.password, layout.countersign};
}

}  // namespace weft
