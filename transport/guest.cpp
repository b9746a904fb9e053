#include "transport/guest.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "src/text.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using stream_socket::Address;

/// The usher keeps the time, since it knows who is late. This is for one that is frozen itself.
constexpr auto grace = 2s;
constexpr std::size_t max_reason_bytes = 16 << 10;

[[noreturn]] void spent() {
  fail(ErrorCode::invalid_argument, "connect: nobody serves this id: it has been used, has failed ",
       "or expired, or its maker has ended or is out of reach (WEFT_INTERFACES); make a new one");
}

[[noreturn]] void silent(const std::string& where) {
  fail(ErrorCode::timeout, "connect: the id's maker does not answer", where,
       "; WEFT_TIMEOUT sets the limit");
}

void receive(const Descriptor& socket, std::span<std::byte> into, Deadline deadline,
             bool was_served) {
  while (!into.empty()) {
    pollfd answer{socket.number(), POLLIN, 0};
    if (!poll_until({&answer, 1}, deadline)) silent("");
    const auto bytes = stream_socket::receive_some(socket, into);
    if (!bytes && was_served)
      fail(ErrorCode::peer_lost, "connect: the id's maker has died or left");
    if (!bytes) spent();
    into = into.subspan(*bytes);
  }
}

}  // namespace

Descriptor find_usher(std::span<const Address> addresses, const Invitation::Greeting& greeting,
                      Deadline deadline) {
  struct Attempt {
    const Address* address;
    Descriptor socket;
    Invitation::Greeting heard{};
    std::size_t bytes = 0;
  };
  std::vector<Attempt> attempts;
  for (const Address& address : addresses) {
    attempts.push_back({&address, stream_socket::begin_connecting(address)});
  }
  while (true) {
    std::erase_if(attempts, [](const Attempt& one) { return !one.socket.valid(); });
    if (attempts.empty()) return {};
    std::vector<pollfd> polls;
    std::string where;
    for (const Attempt& one : attempts) {
      polls.push_back({one.socket.number(), POLLIN, 0});
      where += concat(where.empty() ? " at " : " or ", to_string(*one.address));
    }
    if (!poll_until(polls, deadline)) silent(where);
    for (Attempt& one : attempts) {
      const auto more = stream_socket::receive_some(
          one.socket, std::as_writable_bytes(std::span(one.heard)).subspan(one.bytes));
      one.bytes += more.value_or(0);
      if (one.bytes == greeting.size() && one.heard == greeting) return std::move(one.socket);
      if (!more || one.bytes == greeting.size()) one.socket = {};
    }
  }
}

Guest::Guest(Invitation invitation, int rank, int size, std::chrono::milliseconds timeout)
    : invitation_(std::move(invitation)), rank_(rank), size_(size), timeout_(timeout) {}

void Guest::all_gather(const void* mine, void* all, std::size_t bytes) {
  const Deadline deadline = std::min(deadline_after(timeout_), Deadline::max() - grace) + grace;
  const bool was_served = socket_.valid();
  // Not earlier: the usher may drop a caller that stays silent while its GPU starts.
  if (!was_served) {
    socket_ = find_usher(std::array{invitation_.local_address()}, invitation_.greeting, deadline);
    // Anyone can learn the greeting, and take that name on another host.
    if (socket_.valid() && !unix_socket::is_of_this_user(socket_)) socket_ = {};
  }
  if (!socket_.valid()) socket_ = find_usher(invitation_.addresses, invitation_.greeting, deadline);
  if (!socket_.valid()) spent();
  Request request{invitation_.password, rank_, size_, timeout_.count(), bytes, {}};
  if (bytes > request.data.size()) fail(ErrorCode::unsupported, "connect: a message is too long");
  std::memcpy(request.data.data(), mine, bytes);
  // If the usher has hung up, its reason may still be there to read.
  stream_socket::send(socket_, std::as_bytes(std::span(&request, 1)), deadline);

  Reply reply{};
  receive(socket_, std::as_writable_bytes(std::span(&reply, 1)), deadline, was_served);
  const bool fits =
      reply.failed != 0 ? reply.bytes <= max_reason_bytes : reply.bytes == size_ * bytes;
  if (reply.countersign != invitation_.countersign || !fits) spent();
  if (reply.failed == 0)
    return receive(socket_, {static_cast<std::byte*>(all), reply.bytes}, deadline, true);
  std::string reason(reply.bytes, ' ');
  receive(socket_, std::as_writable_bytes(std::span(reason)), deadline, true);
  fail(reply.code, "connect: ", reason);
}

}  // namespace weft
