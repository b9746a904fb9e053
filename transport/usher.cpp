#include "transport/usher.hpp"

#include <algorithm>
#include <cstring>
#include <list>
#include <thread>
#include <utility>
#include <vector>

#include "src/identity.hpp"
#include "src/log.hpp"
#include "transport/incoming.hpp"
#include "transport/round.hpp"

namespace weft {

namespace {

class Usher {
 public:
  Usher(std::vector<Descriptor> listeners, Invitation invitation, Deadline deadline)
      : listeners_(std::move(listeners)), invitation_(std::move(invitation)), deadline_(deadline) {}

  void run() {
    try {
      while (true) serve();
    } catch (const Error& error) {
      close_door();
      const std::string_view reason = error.what();
      tell_all({invitation_.countersign, 1, error.code(), reason.size()},
               std::as_bytes(std::span(reason)));
    }
  }

 private:
  /// Callers that have yet to speak would use up the process's descriptors. Beyond this many, or
  /// what the process can hold, no more are admitted until the oldest has had its time.
  static constexpr std::ptrdiff_t most_unknown = 128;
  static constexpr auto time_to_speak = std::chrono::seconds(1);
  static constexpr int unknown = -1;

  struct Caller {
    Descriptor socket;
    int rank = unknown;
    Deadline must_speak = Deadline::clock::now() + time_to_speak;
    Incoming<Request> request{};
  };

  void serve() {
    const bool has_room = make_room();
    std::vector<pollfd> polls;
    for (const Caller& caller : callers_) polls.push_back({caller.socket.number(), POLLIN, 0});
    for (const Descriptor& listener : listeners_) {
      polls.push_back({has_room ? listener.number() : -1, POLLIN, 0});
    }
    poll_until(polls, has_room
                          ? deadline_
                          : std::min(deadline_, deadline_after(std::chrono::milliseconds(100))));
    // Strangers must not put the deadline off by keeping the sockets busy.
    if (Deadline::clock::now() >= deadline_) name_the_late();

    auto event = polls.begin();
    for (Caller& caller : callers_) {
      if ((event++)->revents != 0) hear(caller);
    }
    callers_.remove_if([](const Caller& caller) { return !caller.socket.valid(); });
    for (const Descriptor& listener : listeners_) {
      if ((event++)->revents != 0) admit(listener);
    }
    if (round_.is_complete()) finish_round();
  }

  bool make_room() {
    const auto strangers = [&] { return std::ranges::count(callers_, unknown, &Caller::rank); };
    const auto is_full = [&] {
      return callers_.size() >= most_callers_ || strangers() >= most_unknown;
    };
    if (!is_full()) return true;
    if (strangers() == 0) {
      fail(ErrorCode::system, "the id's maker needs a descriptor for each rank; raise ulimit -n");
    }
    callers_.remove_if([now = Deadline::clock::now()](const Caller& caller) {
      return caller.rank == unknown && caller.must_speak < now;
    });
    return !is_full();
  }

  void admit(const Descriptor& listener) {
    std::optional<Descriptor> socket = stream_socket::accept(listener);
    if (!socket) {
      most_callers_ = callers_.size();
    } else if (stream_socket::send(*socket, std::as_bytes(std::span(invitation_.greeting)), {})) {
      callers_.push_back({std::move(*socket)});
    }
  }

  void hear(Caller& caller) {
    const Arrival arrival = caller.request.read(caller.socket);
    if (arrival == Arrival::partial) return;
    const Request& request = caller.request.message();
    if (arrival == Arrival::whole && is_genuine(request, invitation_.password)) {
      caller.rank = request.rank;
      take(request);
    } else if (caller.rank == unknown) {
      caller.socket = {};
    } else {
      fail(ErrorCode::peer_lost, "rank ", caller.rank, " has died, failed or left");
    }
  }

  void take(const Request& request) {
    if (!round_.has_guests()) deadline_ = Deadline::max();
    round_.take(request);
    deadline_ = std::min(deadline_, deadline_after(std::chrono::milliseconds(request.timeout_ms)));
  }

  void finish_round() {
    close_door();
    most_callers_ = -1;
    callers_.remove_if([](const Caller& caller) { return caller.rank == unknown; });
    const std::vector<std::byte> all = round_.finish();
    tell_all({invitation_.countersign, 0, {}, all.size()}, all);
    deadline_ = Deadline::max();
  }

  [[noreturn]] void name_the_late() const {
    fail(ErrorCode::timeout, round_.absentees(), " did not arrive; WEFT_TIMEOUT sets the limit");
  }

  void tell_all(const Reply& reply, std::span<const std::byte> body) const {
    std::vector<std::byte> message(sizeof(reply) + body.size());
    std::memcpy(message.data(), &reply, sizeof(reply));
    std::ranges::copy(body, message.begin() + sizeof(reply));
    for (const Caller& caller : callers_) {
      if (caller.rank == unknown) continue;
      stream_socket::send(caller.socket, message, deadline_after(std::chrono::seconds(10)));
    }
  }

  /// Closing would not do: a process that was forked meanwhile holds the listener too.
  void close_door() {
    for (const Descriptor& listener : std::exchange(listeners_, {})) {
      shutdown(listener.number(), SHUT_RDWR);
      while (Descriptor(accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC)).valid()) {
      }
    }
  }

  std::vector<Descriptor> listeners_;
  Invitation invitation_;
  Deadline deadline_;
  std::list<Caller> callers_;
  std::size_t most_callers_ = -1;  ///< Known once the descriptors have run out.
  Round round_;
};

}  // namespace

Invitation start_usher(std::chrono::milliseconds patience,
                       const std::optional<std::string>& interfaces) {
  Invitation invitation{unix_socket::random_name(),
                        random_bits<Invitation::Secret>(),
                        random_bits<Invitation::Secret>(),
                        {}};
  auto listeners =
      listen_near_and_far(invitation.local_address(), interfaces, invitation.addresses);
  std::thread([usher =
                   Usher(std::move(listeners), invitation, deadline_after(patience))]() mutable {
    try {
      usher.run();
    } catch (const std::exception& error) {
      // The ranks see it hang up.
      write_log(LogLevel::error, error.what());
    }
  }).detach();
  return invitation;
}

}  // namespace weft
