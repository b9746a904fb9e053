#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "src/descriptor.hpp"
#include "src/hosts.hpp"
#include "src/network.hpp"
#include "src/text.hpp"
#include "weft/connect.hpp"

namespace weft {

/// The hosts' own connections between the ranks of a communicator, for set-up and for noticing a
/// death; never for data. A transport implements it.
class Mesh {
 public:
  virtual ~Mesh() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual const Hosts& hosts() const = 0;
  /// As in "rank 3 (pid 1234 on alpha)".
  [[nodiscard]] virtual std::string name(int rank) const = 0;

  /// Null on one host.
  [[nodiscard]] virtual Network* network() = 0;

  /// Collective among `members`, of which this rank is one; the parts come in their order. It
  /// throws if one has left, is late past the timeout, or sends a part of another size.
  virtual void all_gather_among(std::span<const int> members, const void* mine, void* all,
                                std::size_t bytes) = 0;
  /// Collective among neighbours. Returns their files, by place.
  virtual std::vector<Descriptor> share(const Descriptor& file) = 0;

  /// A bit for the place of each neighbour that has left. Any thread may call these three.
  [[nodiscard]] virtual std::uint64_t departed() const = 0;
  /// Hangs up on all peers, and ends any wait for them.
  virtual void leave(Parting why) = 0;
  /// What a rank that has left gave as its reason. Only for a communicator that has failed.
  [[nodiscard]] virtual Parting parting_of(int rank) = 0;

  /// For a rank that leaves because a collective call here has lost a peer.
  [[nodiscard]] Parting blamed() const { return blamed_; }

  [[nodiscard]] int size() const { return hosts().ranks(); }
  [[nodiscard]] int place() const { return hosts().place_of(rank()); }
  [[nodiscard]] std::span<const int> neighbours() const { return hosts().neighbours(rank()); }

  void all_gather(const void* mine, void* all, std::size_t bytes) {
    std::vector<int> everyone(size());
    std::iota(everyone.begin(), everyone.end(), 0);
    all_gather_among(everyone, mine, all, bytes);
  }

  [[nodiscard]] AllGather gatherer() {
    return [this](const void* mine, void* all, std::size_t bytes) { all_gather(mine, all, bytes); };
  }

 protected:
  [[noreturn]] void lost(int peer) {
    const auto [culprit, disagreed] = parting_of(peer);
    blamed_ = {static_cast<std::int16_t>(culprit >= 0 ? culprit : peer), disagreed};
    fail(ErrorCode::peer_lost, name(peer), " has died, failed or left",
         culprit >= 0 ? " because of " + name(culprit) : "");
  }
  [[noreturn]] void late(int peer) const {
    fail(ErrorCode::timeout, name(peer), " did not arrive; WEFT_TIMEOUT sets the limit");
  }
  [[noreturn]] void disagrees(int peer) const {
    fail(ErrorCode::mismatch, name(peer), " is in another call");
  }

 private:
  std::atomic<Parting> blamed_;
};

}  // namespace weft
