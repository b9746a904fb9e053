#include "transport/unix_socket.hpp"

#include <array>
#include <cstring>

#include "src/text.hpp"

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

}  // namespace

Descriptor listen() {
  Descriptor listener = open_socket(SOCK_NONBLOCK);
  const sockaddr unnamed{AF_UNIX, {}};
  check_system(bind(listener.number(), &unnamed, sizeof(sa_family_t)), "naming a socket");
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

Descriptor accept(const Descriptor& listener) {
  const int number = accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC);
  if (number < 0 && errno == EAGAIN) return {};
  return Descriptor(check_system(number, "accepting a connection"));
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
  if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
  return check_system(sent, "sending to a peer") >= 0;
}

Received receive(const Descriptor& socket, std::span<std::byte> into) {
  Envelope envelope(into.data(), into.size());
  constexpr int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
  auto bytes = recvmsg(socket.number(), &envelope.header, flags);
  // A reset is reported ahead of the other end's last words.
  if (bytes < 0 && errno == ECONNRESET) bytes = recvmsg(socket.number(), &envelope.header, flags);
  if (bytes <= 0) return {};
  int number = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof(number));
  }
  return {static_cast<std::size_t>(bytes), Descriptor(number)};
}

}  // namespace weft::unix_socket
