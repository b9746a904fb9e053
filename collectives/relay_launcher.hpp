#pragma once

#include <cstdint>
#include <tuple>

#include "collectives/kernels.hpp"
#include "collectives/relay_job.hpp"

namespace weft {

/// Packs steps into as few launches of the relay kernel as keep their order.
class RelayLauncher {
 public:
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
    job_.desk = state.depot.desk;
    clear();
  }

  void enter(const Context& context) {
    const auto fields = [](const Context& one) {
      return std::tie(one.signature, one.teams, one.scale.bits, one.scale.pointer, one.scale.type);
    };
    if (fields(context) != fields(context_)) flush();
    context_ = context;
  }

  void post(const Posting& posting) {
    begin(Stage::posts, job_.posting_count == std::ssize(job_.postings));
    job_.postings.at(job_.posting_count++) = posting;
    ++posted_;
  }

  /// How many orders have been posted.
  [[nodiscard]] int ticket() const { return posted_; }

  void await(int ticket) {
    if (ticket <= awaited_) return;
    begin(Stage::awaits, false);
    awaited_ = ticket;
    job_.left_open = posted_ - ticket;
  }

  void meet() {
    begin(Stage::meets, job_.meets);
    job_.meets = true;
  }

  void haul(const Haul& haul) {
    begin(Stage::hauls, job_.haul_count == std::ssize(job_.hauls));
    job_.hauls.at(job_.haul_count++) = haul;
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
    if (job_.posting_count > 0) announce();
    kernels_.launch(job_, stream_);
    clear();
  }

 private:
  enum class Stage { empty, posts, awaits, meets, hauls };

  void begin(Stage stage, bool is_full) {
    if (stage < stage_ || is_full) flush();
    stage_ = stage;
  }

  void announce() const {
    Network& network = *state_.mesh->network();
    state_.device->is_capturing() ? network.expect_replays() : network.expect(job_.posting_count);
  }

  void clear() {
    stage_ = Stage::empty;
    job_.left_open = RelayJob::no_wait;
    job_.meets = false;
    job_.posting_count = job_.haul_count = 0;
  }

  detail::State& state_;
  const PlainKernels& kernels_;
  Stream stream_;
  Context context_{};
  RelayJob job_{};
  Stage stage_ = Stage::empty;
  int posted_ = 0;
  int awaited_ = 0;
};

}  // namespace weft
