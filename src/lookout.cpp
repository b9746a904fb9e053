#include "src/lookout.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace weft {

namespace {

using device::Flag;
using device::Stall;

/// Put in place of an awaited flag, which a lane that is still waiting soon writes again.
constexpr std::uint64_t still_there = ~std::uint64_t{0};

}  // namespace

Lookout::Lookout(Mesh& mesh, std::span<Stall> stalls)
    : mesh_(mesh), stalls_(stalls), waits_(stalls.size()) {}

std::uint32_t Lookout::record(const Call& call) {
  const std::uint32_t signature = call.signature();
  const std::scoped_lock lock(mutex_);
  calls_[signature % calls_.size()] = call;
  return last_signature_ = signature;
}

void Lookout::begin_host_call(std::string call, bool is_quiet) {
  const std::scoped_lock lock(mutex_);
  last_signature_ = 0;
  last_host_call_ = std::move(call);
  host_call_began_ = Clock::now();
  evidence_.is_quiet = is_quiet;
  ++evidence_.host_calls;
  ++evidence_.epoch;
}

void Lookout::end_host_call() {
  const std::scoped_lock lock(mutex_);
  host_call_began_.reset();
  evidence_.is_quiet = false;
  ++evidence_.epoch;
}

void Lookout::look() {
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  const Ledger* ledger = mesh_.network() != nullptr ? &mesh_.network()->ledger() : nullptr;
  const std::uint32_t turnover = ledger != nullptr ? ledger->turnover() : 0;
  const bool has_moved = std::exchange(turnover_, turnover) != turnover;
  for (std::size_t i = 0; i < stalls_.size(); ++i) {
    const std::uint64_t awaited = awaited_in(i);
    // Successive waits for a proxy may show the same flag.
    const bool has_been_served = has_moved && peer_of(i) == mesh_.rank();
    if (awaited == waits_[i].awaited && !has_been_served) continue;
    waits_[i] = {awaited, now};
    if (i < mesh_.neighbours().size()) ++evidence_.epoch;
  }
  take_pulse(ledger);
}

void Lookout::take_pulse(const Ledger* ledger) {
  const std::span<Stall> first_team = stalls_.first(mesh_.neighbours().size());
  const auto has_not_looked = [](Stall& stall) {
    return std::atomic_ref(stall.awaited).load() == still_there;
  };
  const bool awaits_proxy = ledger != nullptr && waits_[mesh_.place()].awaited != 0;
  if (std::ranges::any_of(first_team, has_not_looked)) return;
  if (awaits_proxy && std::exchange(rests_, ledger->rests()) == ledger->rests()) return;
  ++evidence_.pulse;
  for (std::size_t i = 0; i < first_team.size(); ++i) {
    if (std::uint64_t awaited = waits_[i].awaited; awaited != 0) {
      std::atomic_ref(first_team[i].awaited).compare_exchange_strong(awaited, still_there);
    }
  }
}

std::optional<Lookout::Clock::time_point> Lookout::waiting_since() const {
  const std::scoped_lock lock(mutex_);
  std::optional<Clock::time_point> oldest;
  for (const Wait& wait : waits_) {
    if (wait.awaited != 0) oldest = std::min(wait.since, oldest.value_or(wait.since));
  }
  return oldest ? oldest : host_call_began_;
}

std::optional<Lookout::Failure> Lookout::failure() const {
  const std::scoped_lock lock(mutex_);
  // A disagreement makes the peer leave, so it is the cause if both are there.
  for (const Stall::Outcome outcome : {Stall::disagreed, Stall::abandoned}) {
    for (std::size_t i = 0; i < stalls_.size(); ++i) {
      if (std::atomic_ref(stalls_[i].outcome).load() != outcome) continue;
      return Failure{outcome == Stall::disagreed ? ErrorCode::mismatch : ErrorCode::peer_lost,
                     describe(Flag::signature(awaited_in(i))), peer_of(i)};
    }
  }
  const auto fault = mesh_.network() != nullptr ? mesh_.network()->fault() : std::nullopt;
  if (!fault || fault->signature == 0) return std::nullopt;
  return Failure{fault->code, describe(fault->signature), fault->peer, fault->reason};
}

Activity Lookout::activity(int about) const {
  const std::scoped_lock lock(mutex_);
  Activity now = evidence_;
  now.signature = waiting_signature();
  if (now.signature != 0) {
    const Call* call = call_of(now.signature);
    now.kind = Activity::forgotten_call;
    if (call != nullptr) now.kind = call->is_pairwise ? Activity::messages : Activity::collective;
  } else {
    now.kind = host_call_began_ ? Activity::host_call : Activity::nothing;
    now.signature = last_signature_;
  }
  now.call = Text<160>(now.signature != 0 ? describe(now.signature) : last_host_call_);
  now.awaited = awaited_by(stalls_.size());
  now.blockers = awaited_by(mesh_.neighbours().size());
  if (mesh_.network() != nullptr) now.account = mesh_.network()->ledger().account_with(about);
  return now;
}

std::uint64_t Lookout::awaited_in(std::size_t stall) const {
  const std::uint64_t shown = std::atomic_ref(stalls_[stall].awaited).load();
  return shown == still_there ? waits_[stall].awaited : shown;
}

/// In so many of the first stalls.
RankMask Lookout::awaited_by(std::size_t stalls) const {
  RankMask ranks;
  for (std::size_t i = 0; i < stalls; ++i) {
    if (awaited_in(i) != 0) ranks.set(peer_of(i));
  }
  // A kernel that waits for the proxy shows its own rank.
  if (mesh_.network() != nullptr && ranks[mesh_.rank()]) {
    for (const int peer : mesh_.network()->late_ranks()) ranks.set(peer);
  }
  return ranks.reset(mesh_.rank());
}

std::uint32_t Lookout::waiting_signature() const {
  for (std::size_t i = 0; i < stalls_.size(); ++i) {
    if (const std::uint64_t awaited = awaited_in(i)) return Flag::signature(awaited);
  }
  return 0;
}

const Call* Lookout::call_of(std::uint32_t signature) const {
  const Call& call = calls_[signature % calls_.size()];
  return call.signature() == signature ? &call : nullptr;
}

std::string Lookout::describe(std::uint32_t signature) const {
  const Call* call = call_of(signature);
  return call != nullptr ? call->describe() : "a call";
}

int Lookout::peer_of(std::size_t stall) const {
  return mesh_.neighbours()[stall % mesh_.neighbours().size()];
}

}  // namespace weft
