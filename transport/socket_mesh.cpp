#include "transport/socket_mesh.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>

#include "src/agreement.hpp"
#include "src/identity.hpp"
#include "transport/deadline.hpp"
#include "transport/unix_socket.hpp"

namespace weft {

namespace {

using std::chrono::milliseconds;
using Secret = std::array<std::uint64_t, 4>;

struct Card {
  unix_socket::Address address;
  Secret secret;
  std::array<char, HOST_NAME_MAX + 1> host;
  pid_t process;
};

struct Hello {
  Secret secret;
  std::int64_t rank;
};

class SocketMesh final : public Mesh {
 public:
  SocketMesh(const AllGather& all_gather, int rank, int size, milliseconds timeout)
      : rank_(rank), timeout_(timeout), everyone_(size), sockets_(size) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
    Descriptor listener;
    cards_ = on_every_rank(all_gather, size, [&] {
      listener = unix_socket::listen();
      Card card{unix_socket::address_of(listener), random_bits<Secret>(), {}, getpid()};
      check_system(gethostname(card.host.data(), HOST_NAME_MAX), "reading the host name");
      return card;
    });
    // After this step every genuine hello has arrived, so admitting never waits for a stranger.
    together(all_gather, size, [&] { call_lower_ranks(); });
    together(all_gather, size, [&] { admit_higher_ranks(listener); });
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(sockets_.size()); }

  [[nodiscard]] std::string name(int rank) const override {
    const Card& card = cards_.at(rank);
    return concat("rank ", rank, " (pid ", card.process, " on ", card.host.data(), ")");
  }

  void all_gather(const void* mine, void* all, std::size_t bytes) override {
    all_gather_among(everyone_, mine, all, bytes);
  }

  void all_gather_among(std::span<const int> members, const void* mine, void* all,
                        std::size_t bytes) override {
    exchange(members, {static_cast<const std::byte*>(mine), bytes}, {},
             static_cast<std::byte*>(all));
  }

  std::vector<Descriptor> share(const Descriptor& file) override {
    const std::array<std::byte, 1> message{};
    std::vector<std::byte> all(size());
    return exchange(everyone_, message, file, all.data());
  }

  [[nodiscard]] std::uint64_t departed() const override {
    // poll skips a negative descriptor, such as this rank's own.
    std::vector<pollfd> polls;
    polls.reserve(size());
    for (const Descriptor& socket : sockets_) polls.push_back({socket.number(), POLLRDHUP, 0});
    poll(polls.data(), polls.size(), 0);
    std::uint64_t ranks = 0;
    for (int peer = 0; peer < size(); ++peer) {
      if (polls[peer].revents != 0) ranks |= 1ULL << peer;
    }
    return ranks;
  }

  void leave() override {
    for (const Descriptor& socket : sockets_) {
      if (socket.valid()) shutdown(socket.number(), SHUT_RDWR);
    }
  }

 private:
  void call_lower_ranks() {
    const Hello hello{cards_[0].secret, rank_};
    for (int peer = 0; peer < rank_; ++peer) {
      // On another host the same name may belong to anyone, who must not get the secret.
      if (cards_[peer].host == cards_[rank_].host) {
        sockets_[peer] = unix_socket::connect(cards_[peer].address);
      }
      if (!sockets_[peer].valid()) unreachable(peer);
      if (!unix_socket::send(sockets_[peer], std::as_bytes(std::span(&hello, 1)), {})) lost(peer);
    }
  }

  void admit_higher_ranks(const Descriptor& listener) {
    for (Descriptor caller; (caller = unix_socket::accept(listener)).valid();) {
      Hello hello{};
      const auto received =
          unix_socket::receive(caller, std::as_writable_bytes(std::span(&hello, 1)));
      const bool genuine = received.bytes == sizeof(hello) && hello.secret == cards_[0].secret;
      if (genuine) sockets_.at(hello.rank) = std::move(caller);
    }
    for (int peer = rank_ + 1; peer < size(); ++peer) {
      if (!sockets_[peer].valid()) unreachable(peer);
    }
  }

  std::vector<Descriptor> exchange(std::span<const int> members, std::span<const std::byte> mine,
                                   const Descriptor& file, std::byte* all) {
    const Deadline deadline = deadline_after(timeout_);
    const auto place_of = [&](int peer) {
      const std::size_t position = std::ranges::find(members, peer) - members.begin();
      return std::span(all + position * mine.size(), mine.size());
    };
    std::ranges::copy(mine, place_of(rank_).begin());
    std::vector<pollfd> pending(size(), {-1, POLLIN, 0});
    for (const int peer : members) {
      if (peer != rank_ && !unix_socket::send(sockets_[peer], mine, file)) lost(peer);
      pending[peer].fd = sockets_[peer].number();
    }
    std::vector<Descriptor> files(size());
    for (std::size_t missing = members.size() - 1; missing > 0; --missing) {
      const int peer = await_any(pending, deadline);
      auto received = unix_socket::receive(sockets_[peer], place_of(peer));
      if (received.bytes == 0) lost(peer);
      if (received.bytes != mine.size()) {
        fail(ErrorCode::mismatch, name(peer), " is in another call");
      }
      files[peer] = std::move(received.file);
      pending[peer].fd = -1;
    }
    return files;
  }

  int await_any(std::vector<pollfd>& pending, Deadline deadline) const {
    const auto first = [&](const auto& holds) {
      return static_cast<int>(std::ranges::find_if(pending, holds) - pending.begin());
    };
    if (!poll_until(pending, deadline)) {
      fail(ErrorCode::timeout, name(first([](const pollfd& peer) { return peer.fd >= 0; })),
           " did not arrive; WEFT_TIMEOUT sets the limit");
    }
    return first([](const pollfd& peer) { return peer.revents != 0; });
  }

  [[noreturn]] void lost(int peer) const {
    fail(ErrorCode::peer_lost, name(peer), " has died, failed or left");
  }

  [[noreturn]] void unreachable(int peer) const {
    fail(ErrorCode::unsupported, name(peer), " is out of reach of ", name(rank_),
         "; all ranks must be on one host, in one network namespace");
  }

  int rank_;
  milliseconds timeout_;
  std::vector<int> everyone_;
  std::vector<Card> cards_;
  std::vector<Descriptor> sockets_;
};

}  // namespace

std::unique_ptr<Mesh> join_socket_mesh(const AllGather& all_gather, int rank, int size,
                                       milliseconds timeout) {
  return std::make_unique<SocketMesh>(all_gather, rank, size, timeout);
}

}  // namespace weft
