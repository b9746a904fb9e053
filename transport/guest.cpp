#include "transport/guest.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "src/text.hpp"
#include "transport/deadline.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;

/// The usher keeps the time, since it knows who is late. This is for one that is frozen itself.
constexpr auto grace = 2s;
constexpr std::size_t max_reason_bytes = 1024;

[[noreturn]] void spent() {
  fail(ErrorCode::invalid_argument, "connect: nobody serves this id: it has been used, has failed ",
       "or expired, or its maker has ended or is in another network namespace; make a new one");
}

}  // namespace

Guest::Guest(const Invitation& invitation, int rank, int size, std::chrono::milliseconds timeout)
    : invitation_(invitation), rank_(rank), size_(size), timeout_(timeout) {}

void Guest::all_gather(const void* mine, void* all, std::size_t bytes) {
  // Not earlier: the usher may drop a caller that stays silent while its GPU starts.
  if (!socket_.valid()) socket_ = unix_socket::connect(invitation_.address);
  if (!socket_.valid()) spent();
  Request request{invitation_.password, rank_, size_, timeout_.count(), bytes, {}};
  if (bytes > request.data.size()) fail(ErrorCode::unsupported, "connect: a message is too long");
  std::memcpy(request.data.data(), mine, bytes);
  // If the usher has hung up, its reason may still be there to read.
  unix_socket::send(socket_, std::as_bytes(std::span(&request, 1)), {});

  pollfd answer{socket_.number(), POLLIN, 0};
  if (!poll_until({&answer, 1},
                  std::min(deadline_after(timeout_), Deadline::max() - grace) + grace)) {
    fail(ErrorCode::timeout,
         "connect: the id's maker does not answer; WEFT_TIMEOUT sets the limit");
  }
  Reply reply{};
  std::vector<std::byte> message(sizeof(reply) + std::max(size_ * bytes, max_reason_bytes));
  const std::size_t length = unix_socket::receive(socket_, message).bytes;
  std::memcpy(&reply, message.data(), sizeof(reply));
  if (length < sizeof(reply) || length > message.size() ||
      reply.countersign != invitation_.countersign) {
    spent();
  }
  const std::string_view body(reinterpret_cast<const char*>(message.data()) + sizeof(reply),
                              length - sizeof(reply));
  if (reply.failed != 0) fail(reply.code, "connect: ", body);
  body.copy(static_cast<char*>(all), size_ * bytes);
}

}  // namespace weft
