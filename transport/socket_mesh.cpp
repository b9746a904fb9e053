#include "transport/socket_mesh.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "src/agreement.hpp"
#include "src/identity.hpp"
#include "src/unix_socket.hpp"
#include "transport/deadline.hpp"
#include "weft/device/peers.hpp"

namespace weft {

namespace {

using std::chrono::milliseconds;
using Secret = std::array<std::uint64_t, 4>;

struct Card {
  unix_socket::Address address;
  Secret secret;
  std::array<char, HOST_NAME_MAX + 1> host;
  pid_t process;
  std::size_t host_id;
};

struct Hello {
  Secret secret;
  std::int64_t rank;
};

/// No other message is of this size.
struct LastWords {
  Parting why;
  std::int16_t filler;
};

class SocketMesh final : public Mesh {
 public:
  SocketMesh(const AllGather& all_gather, int rank, int size, milliseconds timeout,
             const std::string& host_id)
      : rank_(rank),
        timeout_(timeout),
        cards_(on_every_rank(all_gather, size, [&] { return make_card(host_id); })),
        hosts_(on_every_rank(all_gather, size, [&] { return first_neighbour(); })),
        sockets_(neighbours().size()) {
    if (hosts_.most() > device::max_ranks) {
      fail(ErrorCode::invalid_argument, "a host has ", hosts_.most(), " ranks; the limit is ",
           device::max_ranks);
    }
    // After this step every genuine hello has arrived, so admitting never waits for a stranger.
    together(all_gather, size, [&] { call_earlier_neighbours(); });
    together(all_gather, size, [&] { admit_later_neighbours(); });
    listener_ = {};
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] const Hosts& hosts() const override { return hosts_; }
  [[nodiscard]] Network* network() override { return nullptr; }

  [[nodiscard]] std::string name(int rank) const override {
    const Card& card = cards_.at(rank);
    return concat("rank ", rank, " (pid ", card.process, " on ", card.host.data(), ")");
  }

  void all_gather_among(std::span<const int> members, const void* mine, void* all,
                        std::size_t bytes) override {
    exchange(members, {static_cast<const std::byte*>(mine), bytes}, {},
             static_cast<std::byte*>(all));
  }

  std::vector<Descriptor> share(const Descriptor& file) override {
    const std::array<std::byte, 1> message{};
    std::vector<std::byte> all(sockets_.size());
    return exchange(neighbours(), message, file, all.data());
  }

  [[nodiscard]] std::uint64_t departed() const override {
    // poll skips a negative descriptor, such as this rank's own.
    std::vector<pollfd> polls;
    polls.reserve(sockets_.size());
    for (const Descriptor& socket : sockets_) polls.push_back({socket.number(), POLLRDHUP, 0});
    poll(polls.data(), polls.size(), 0);
    device::RankSet places = 0;
    for (int place = 0; place < std::ssize(polls); ++place) {
      if (polls[place].revents != 0) places |= device::only(place);
    }
    return places;
  }

  void leave(Parting why) override {
    for (const Descriptor& socket : sockets_) {
      if (!socket.valid()) continue;
      const LastWords words{why, 0};
      send(socket.number(), &words, sizeof(words), MSG_DONTWAIT | MSG_NOSIGNAL);
      shutdown(socket.number(), SHUT_RDWR);
    }
  }

  /// A parting is a rank's last message, and stays in the socket.
  [[nodiscard]] Parting parting_of(int rank) override {
    do {
      if (const auto why = next_is_parting(rank)) return *why;
    } while (unix_socket::receive(socket_of(rank), {}).bytes > 0);
    return {};
  }

 private:
  Card make_card(const std::string& host_id) {
    listener_ = unix_socket::listen();
    Card card{unix_socket::address_of(listener_),
              random_bits<Secret>(),
              {},
              getpid(),
              std::hash<std::string>{}(host_id)};
    host_name().copy(card.host.data(), HOST_NAME_MAX);
    return card;
  }

  /// Ranks share a host if they can call each other.
  [[nodiscard]] int first_neighbour() const {
    const auto answers = [&](const Card& card) {
      return card.host_id == cards_[rank_].host_id && call(card).valid();
    };
    return static_cast<int>(std::find_if(cards_.begin(), cards_.begin() + rank_, answers) -
                            cards_.begin());
  }

  /// On another host, another user could take a rank's name, and must not get the secret.
  static Descriptor call(const Card& card) {
    Descriptor socket = unix_socket::connect(card.address);
    return socket.valid() && unix_socket::is_of_this_user(socket) ? std::move(socket)
                                                                  : Descriptor();
  }

  [[nodiscard]] Descriptor& socket_of(int peer) { return sockets_.at(hosts_.place_of(peer)); }

  std::optional<Parting> next_is_parting(int peer) {
    LastWords words{};
    const auto bytes = std::as_writable_bytes(std::span(&words, 1));
    return unix_socket::peek(socket_of(peer), bytes) == bytes.size() ? std::optional(words.why)
                                                                     : std::nullopt;
  }

  void call_earlier_neighbours() {
    const Hello hello{cards_[0].secret, rank_};
    for (const int peer : neighbours().first(place())) {
      const Descriptor& socket = socket_of(peer) = call(cards_[peer]);
      if (!socket.valid() || !unix_socket::send(socket, std::as_bytes(std::span(&hello, 1)), {})) {
        lost(peer);
      }
    }
  }

  void admit_later_neighbours() {
    for (Descriptor caller; (caller = unix_socket::accept(listener_)).valid();) {
      Hello hello{};
      const auto received =
          unix_socket::receive(caller, std::as_writable_bytes(std::span(&hello, 1)));
      const bool genuine = received.bytes == sizeof(hello) && hello.secret == cards_[0].secret;
      if (genuine) socket_of(static_cast<int>(hello.rank)) = std::move(caller);
    }
    for (const int peer : neighbours().subspan(place() + 1)) {
      if (!socket_of(peer).valid()) lost(peer);
    }
  }

  /// The members are neighbours.
  std::vector<Descriptor> exchange(std::span<const int> members, std::span<const std::byte> mine,
                                   const Descriptor& file, std::byte* all) {
    const Deadline deadline = deadline_after(timeout_);
    const auto part_of = [&](int peer) {
      const std::size_t position = std::ranges::find(members, peer) - members.begin();
      return std::span(all + position * mine.size(), mine.size());
    };
    std::ranges::copy(mine, part_of(rank_).begin());
    std::vector<pollfd> pending(sockets_.size(), {-1, POLLIN, 0});
    for (const int peer : members) {
      if (peer != rank_ && !unix_socket::send(socket_of(peer), mine, file)) lost(peer);
      pending[hosts_.place_of(peer)].fd = socket_of(peer).number();
    }
    std::vector<Descriptor> files(sockets_.size());
    for (std::size_t missing = members.size() - 1; missing > 0; --missing) {
      const int peer = await_any(pending, deadline);
      if (next_is_parting(peer)) lost(peer);
      auto received = unix_socket::receive(socket_of(peer), part_of(peer));
      if (received.bytes == 0) lost(peer);
      if (received.bytes != mine.size()) disagrees(peer);
      files[hosts_.place_of(peer)] = std::move(received.file);
      pending[hosts_.place_of(peer)].fd = -1;
    }
    return files;
  }

  int await_any(std::vector<pollfd>& pending, Deadline deadline) const {
    const auto first = [&](const auto& holds) {
      return neighbours()[std::ranges::find_if(pending, holds) - pending.begin()];
    };
    if (!poll_until(pending, deadline))
      late(first([](const pollfd& peer) { return peer.fd >= 0; }));
    return first([](const pollfd& peer) { return peer.revents != 0; });
  }

  int rank_;
  milliseconds timeout_;
  Descriptor listener_;
  std::vector<Card> cards_;
  Hosts hosts_;
  std::vector<Descriptor> sockets_;  ///< By place.
};

}  // namespace

std::unique_ptr<Mesh> join_socket_mesh(const AllGather& all_gather, int rank, int size,
                                       milliseconds timeout, const std::string& host_id) {
  return std::make_unique<SocketMesh>(all_gather, rank, size, timeout, host_id);
}

}  // namespace weft
