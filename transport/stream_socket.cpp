#include "transport/stream_socket.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "src/text.hpp"

namespace weft::stream_socket {

namespace {

Descriptor open_socket(const Address& address) {
  Descriptor opened(socket(address.name.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (errno != EAFNOSUPPORT) check_system(opened.number(), "opening a socket");
  const int yes = 1;
  setsockopt(opened.number(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  return opened;
}

std::optional<Address> routable(const ifaddrs& entry) {
  if (entry.ifa_addr == nullptr || (entry.ifa_flags & IFF_UP) == 0) return std::nullopt;
  if (entry.ifa_addr->sa_family == AF_INET) {
    return Address::of(*reinterpret_cast<const sockaddr_in*>(entry.ifa_addr));
  }
  if (entry.ifa_addr->sa_family != AF_INET6) return std::nullopt;
  const auto& name = *reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr);
  return IN6_IS_ADDR_LINKLOCAL(&name.sin6_addr) ? std::nullopt : std::optional(Address::of(name));
}

}  // namespace

std::string to_string(const Address& address) {
  if (address.name.ss_family == AF_UNIX) return "this host";
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(&address.as<sockaddr>(), address.length, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return concat(host.data(), " port ", port.data());
}

std::vector<Address> own_addresses(const std::string& interfaces) {
  ifaddrs* first = nullptr;
  check_system(getifaddrs(&first), "listing the network interfaces");
  const std::shared_ptr<ifaddrs> owner(first, freeifaddrs);
  std::multimap<int, Address> named;
  std::multimap<int, Address> others;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<Address> address = routable(*entry);
    if (!address) continue;
    const std::string name = entry->ifa_name;
    const bool is_bridge = name.starts_with("docker") || name.starts_with("virbr");
    const int rank = (is_bridge ? 2 : 0) + (address->name.ss_family == AF_INET6 ? 1 : 0);
    if (concat(',', interfaces, ',').find(concat(',', name, ',')) != std::string::npos) {
      named.emplace(rank, *address);
    } else if ((entry->ifa_flags & IFF_LOOPBACK) == 0) {
      others.emplace(rank, *address);
    }
  }
  std::vector<Address> addresses;
  for (const auto& [rank, address] : interfaces.empty() ? others : named)
    addresses.push_back(address);
  return addresses;
}

Descriptor listen(Address& address) {
  Descriptor listener = open_socket(address);
  if (bind(listener.number(), &address.as<sockaddr>(), address.length) != 0) return {};
  check_system(::listen(listener.number(), SOMAXCONN), "listening on a socket");
  check_system(
      getsockname(listener.number(), reinterpret_cast<sockaddr*>(&address.name), &address.length),
      "reading a socket's name");
  return listener;
}

std::optional<Descriptor> accept(const Descriptor& listener) {
  const int number = accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (number < 0 && (errno == EMFILE || errno == ENFILE)) return std::nullopt;
  return Descriptor(number);
}

Descriptor begin_connecting(const Address& address) {
  Descriptor socket = open_socket(address);
  const bool is_under_way =
      connect(socket.number(), &address.as<sockaddr>(), address.length) == 0 ||
      errno == EINPROGRESS;
  return is_under_way ? std::move(socket) : Descriptor();
}

bool send(const Descriptor& socket, std::span<const std::byte> bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    pollfd room{socket.number(), POLLOUT, 0};
    if (sent < 0 && (errno != EAGAIN || !poll_until({&room, 1}, deadline))) return false;
    bytes = bytes.subspan(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::size_t> receive_some(const Descriptor& socket, std::span<std::byte> into) {
  const ssize_t bytes = recv(socket.number(), into.data(), into.size(), 0);
  if (bytes > 0) return bytes;
  return bytes < 0 && errno == EAGAIN ? std::optional<std::size_t>(0) : std::nullopt;
}

}  // namespace weft::stream_socket
