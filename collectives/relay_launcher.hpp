#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "collectives/kernels.hpp"
#include "collectives/relay_job.hpp"

namespace weft {

/// Packs steps into as few launches of the relay kernel as keep their order.
class RelayLauncher {
 public:
  /// How many orders each proxy has been given.
  using Ticket = std::array<int, device::most_proxies>;

  /// What the steps of one launch have in common.
  struct Context {
    std::uint32_t signature;
    int teams;  ///< The same on all neighbours.
    Type type = Type::uint8;
    Reduction::Scale scale{};
  };

  RelayLauncher(detail::State& state, Stream stream)
      : state_(state), kernels_(kernels_for(state.device->info()).plain), stream_(stream) {
    job_.peers = state.peers;
    job_.desks = state.depot.desks;
    clear();
  }

  void enter(const Context& context) {
    const auto fields = [](const Context& one) {
      return std::tie(one.signature, one.teams, one.scale.bits, one.scale.pointer, one.scale.type);
    };
    if (fields(context) != fields(context_)) flush();
    context_ = context;
  }

  /// For the first proxy.
  void post(const Posting& posting) { post(posting, 0); }

  /// Shares a long transfer out among the proxies. Which is the first depends on the pair.
  void post_in_stripes(Posting posting) {
    constexpr Index least_bytes = 32 << 10;
    Message& message = posting.message;
    Index left = message.bytes;
    const Index stripes = std::clamp<Index>(left / least_bytes, 1, network().proxies());
    const Index each = ceil_div(left, stripes);
    for (int stripe = 0; stripe < stripes; ++stripe, left -= each, message.data += each) {
      message.bytes = std::min(each, left);
      post(posting, (state_.rank() + message.peer + stripe) % network().proxies());
    }
  }

  [[nodiscard]] const Ticket& ticket() const { return posted_; }

  void await(const Ticket& ticket) {
    for (int proxy = 0; proxy < device::most_proxies; ++proxy) {
      if (ticket.at(proxy) <= awaited_.at(proxy)) continue;
      begin(Stage::awaits, false);
      awaited_.at(proxy) = ticket.at(proxy);
      job_.dealings.at(proxy).left_open = posted_.at(proxy) - ticket.at(proxy);
    }
  }

  void meet() {
    begin(Stage::meets, job_.meets);
    job_.meets = true;
  }

  void haul(const Haul& haul) {
    begin(Stage::hauls, job_.haul_count == std::ssize(job_.hauls));
    if (!suits_copy_engine(haul)) {
      job_.hauls.at(job_.haul_count++) = haul;
      return;
    }
    copies_.push_back(haul);
    // Half the ranks write first, so that a bus which they share carries reads and writes at once.
    if (state_.rank() % 2 == 0) flush();
  }

  void pause() {
    if (stage_ == Stage::hauls) flush();
  }

  void flush() {
    if (stage_ == Stage::empty) return;
    job_.signature = context_.signature;
    job_.type = context_.type;
    job_.scale = context_.scale;
    job_.teams = stage_ >= Stage::meets ? context_.teams : 1;
    announce();
    if (copies_.empty() || job_.meets || job_.haul_count > 0) kernels_.launch(job_, stream_);
    for (const Haul& copy : copies_) {
      state_.device->copy(copy.from.data, copy.to.data, copy.bytes, stream_);
    }
    clear();
  }

 private:
  enum class Stage { empty, posts, awaits, meets, hauls };

  void begin(Stage stage, bool is_full) {
    // Reads of one word across the bus queue up, so many teams leave the waiting to one.
    constexpr int most_waiting_teams = 4;
    const bool would_crowd =
        stage_ == Stage::awaits && stage > stage_ && context_.teams > most_waiting_teams;
    if (stage < stage_ || is_full || would_crowd) flush();
    stage_ = stage;
  }

  /// A kernel's stores to host memory hold up the loads of a product that runs beside it. Siblings
  /// share their engines' queues, where one's copy could wait behind another's for ever.
  [[nodiscard]] bool suits_copy_engine(const Haul& haul) const {
    constexpr int least_bytes = 64 << 10;
    return !state_.spans_hosts() && !state_.heritage.sibling && haul.kind == Haul::copy &&
           haul.rows == 1 && haul.bytes >= least_bytes && state_.depot.is_on_a_shelf(haul.to.data);
  }

  [[nodiscard]] Network& network() const { return *state_.mesh->network(); }

  void post(Posting posting, int proxy) {
    begin(Stage::posts, job_.posting_count == std::ssize(job_.postings));
    posting.proxy = static_cast<std::uint8_t>(proxy);
    posting.number = static_cast<std::uint8_t>(job_.dealings.at(proxy).orders++);
    job_.postings.at(job_.posting_count++) = posting;
    ++posted_.at(proxy);
  }

  void announce() const {
    for (int proxy = 0; proxy < device::most_proxies; ++proxy) {
      const int orders = job_.dealings.at(proxy).orders;
      if (orders == 0) continue;
      state_.device->is_capturing() ? network().expect_replays(proxy)
                                    : network().expect(proxy, orders);
    }
  }

  void clear() {
    stage_ = Stage::empty;
    job_.dealings = {};
    job_.meets = false;
    job_.posting_count = job_.haul_count = 0;
    copies_.clear();
  }

  detail::State& state_;
  const PlainKernels& kernels_;
  Stream stream_;
  Context context_{};
  RelayJob job_{};
  std::vector<Haul> copies_;  ///< They follow the job.
  Stage stage_ = Stage::empty;
  Ticket posted_{};
  Ticket awaited_{};
};

}  // namespace weft
