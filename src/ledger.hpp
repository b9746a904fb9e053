#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

namespace weft {

/// Counts a rank's transfers over the network, which tells a peer that is slow from one that has
/// not been asked to answer. The proxies write it, and any thread may read it.
class Ledger {
 public:
  /// Sends and receives, of collectives and of messages.
  static constexpr int flows = 4;

  /// The transfers with one peer.
  struct Account {
    std::array<std::uint32_t, flows> started{};
    std::array<std::uint32_t, flows> finished{};

    /// Whether the oldest open transfer of some flow lacks its counterpart in the peer's account.
    [[nodiscard]] bool is_unanswered_by(const Account& theirs) const {
      for (int flow = 0; flow < flows; ++flow) {
        const auto on_the_way =
            static_cast<std::int32_t>(theirs.started.at(flow ^ 1) - finished.at(flow));
        if (started.at(flow) != finished.at(flow) && on_the_way <= 0) return true;
      }
      return false;
    }
  };

  explicit Ledger(int ranks) : peers_(ranks) {}

  /// Further lanes are not counted.
  void count(int peer, int lane, bool sends, bool finished) {
    const int flow = 2 * lane + (sends ? 1 : 0);
    if (flow < flows) ++peers_.at(peer).at(flow).at(finished ? 1 : 0);
  }
  /// A proxy has found nothing to do.
  void count_rest() { ++rests_; }

  [[nodiscard]] Account account_with(int peer) const {
    Account account;
    for (int flow = 0; flow < flows; ++flow) {
      account.finished.at(flow) = peers_.at(peer).at(flow)[1];
      account.started.at(flow) = peers_.at(peer).at(flow)[0];
    }
    return account;
  }

  /// Changes whenever a transfer starts or finishes.
  [[nodiscard]] std::uint32_t turnover() const {
    std::uint32_t sum = 0;
    for (const auto& peer : peers_) {
      for (const auto& flow : peer) sum += flow[0] + flow[1];
    }
    return sum;
  }
  [[nodiscard]] std::uint32_t rests() const { return rests_; }

 private:
  std::vector<std::array<std::array<std::atomic<std::uint32_t>, 2>, flows>> peers_;
  std::atomic<std::uint32_t> rests_ = 0;
};

}  // namespace weft
