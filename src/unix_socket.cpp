#include "src/unix_socket.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "src/identity.hpp"

namespace weft::unix_socket {

namespace {

Descriptor open_socket(int flags) {
  return Descriptor(
      check_system(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "opening a socket"));
}

/// A message with room for one descriptor.
struct Envelope {
  Envelope(void* data, std::size_t bytes) : body{data, bytes} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

std::size_t take(const Descriptor& socket, Envelope& envelope, int flags) {
  flags |= MSG_DONTWAIT | MSG_TRUNC;
  auto bytes = recvmsg(socket.number(), &envelope.header, flags);
  // A reset is reported ahead of the other end's last words.
  if (bytes < 0 && errno == ECONNRESET) bytes = recvmsg(socket.number(), &envelope.header, flags);
  return std::max<ssize_t>(bytes, 0);
}

}  // namespace

Name random_name() {
  Name name = random_bits<Name>();
  for (char& letter : name) letter = static_cast<char>('0' + (letter & 63));
  return name;
}

Address address_named(const Name& name) {
  Address address{{AF_UNIX, {}}, sizeof(sa_family_t) + 1 + sizeof(name)};
  std::ranges::copy(name, &address.name.sun_path[1]);
  return address;
}

Descriptor listen() {
  Descriptor listener = open_socket(SOCK_NONBLOCK);
  const Address address = address_named(random_name());
  check_system(
      bind(listener.number(), reinterpret_cast<const sockaddr*>(&address.name), address.length),
      "naming a socket");
  check_system(::listen(listener.number(), SOMAXCONN), "listening on a socket");
  return listener;
}

Address address_of(const Descriptor& listener) {
  Address address{{}, sizeof(sockaddr_un)};
  check_system(
      getsockname(listener.number(), reinterpret_cast<sockaddr*>(&address.name), &address.length),
      "reading a socket's name");
  return address;
}

Descriptor connect(const Address& address) {
  Descriptor socket = open_socket(0);
  const auto* name = reinterpret_cast<const sockaddr*>(&address.name);
  if (TEMP_FAILURE_RETRY(::connect(socket.number(), name, address.length)) != 0) return {};
  return socket;
}

bool is_of_this_user(const Descriptor& socket) {
  ucred other{};
  socklen_t bytes = sizeof(other);
  check_system(getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &other, &bytes),
               "asking who is at a socket");
  return other.uid == geteuid();
}

Descriptor accept(const Descriptor& listener) {
  const int number = accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC);
  if (number < 0 && errno == EAGAIN) return {};
  return Descriptor(check_system(number, "accepting a connection"));
}

std::pair<Descriptor, Descriptor> pair() {
  std::array<int, 2> ends{};
  check_system(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
               "opening a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool send(const Descriptor& socket, std::span<const std::byte> message, const Descriptor& file) {
  Envelope envelope(const_cast<std::byte*>(message.data()), message.size());
  if (file.valid()) {
    const cmsghdr rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int number = file.number();
    std::memcpy(envelope.control.data(), &rights, sizeof(rights));
    std::memcpy(envelope.control.data() + CMSG_LEN(0), &number, sizeof(number));
  } else {
    envelope.header.msg_controllen = 0;
  }
  const auto sent = TEMP_FAILURE_RETRY(sendmsg(socket.number(), &envelope.header, MSG_NOSIGNAL));
  if (sent < 0 && (errno == EPIPE || errno == ECONNRESET || errno == EAGAIN)) return false;
  return check_system(sent, "sending to a peer") >= 0;
}

Received receive(const Descriptor& socket, std::span<std::byte> into) {
  Envelope envelope(into.data(), into.size());
  const std::size_t bytes = take(socket, envelope, MSG_CMSG_CLOEXEC);
  if (bytes == 0) return {};
  int number = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof(number));
  }
  return {bytes, Descriptor(number)};
}

std::size_t peek(const Descriptor& socket, std::span<std::byte> into) {
  Envelope envelope(into.data(), into.size());
  envelope.header.msg_controllen = 0;
  return take(socket, envelope, MSG_PEEK);
}

}  // namespace weft::unix_socket
