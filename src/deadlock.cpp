#include "src/deadlock.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace weft {

namespace {

using namespace std::chrono_literals;

constexpr auto interval = 140ms;
constexpr auto patience = 250ms;
/// The first beat may stem from a look that came before the question.
constexpr std::uint64_t beats = 2;

}  // namespace

std::optional<int> DeadlockHunt::step(const Activity& own, Clock::time_point waiting_since) try {
  const auto now = Clock::now();
  if (std::exchange(since_, waiting_since) != waiting_since) {
    ring_.clear();
    next_step_ = waiting_since + interval;
  }
  if (now < next_step_) return std::nullopt;
  if (ring_.empty()) {
    next_step_ = now + interval;
    if (own.kind == Activity::collective || own.kind == Activity::messages) {
      seek_ring(own, now - since_);
    }
    return std::nullopt;
  }
  const auto later = revisit(ring_.size() - 1);
  if (later && is_proved_by(*later)) return ring_[1];
  const auto is_short_of_beats = [](const Activity& before, const Activity& after) {
    return after.epoch == before.epoch && after.pulse < before.pulse + beats;
  };
  bool may_yet_be = false;
  for (std::size_t i = 0; later && i < ring_.size(); ++i) {
    may_yet_be |= is_short_of_beats(seen_[i], (*later)[i]);
  }
  if (may_yet_be) return std::nullopt;
  ring_.clear();
  next_step_ = now + interval;
  return std::nullopt;
} catch (const Error&) {
  // The process has no descriptor to ask with, so this is left to the timeout.
  ring_.clear();
  return std::nullopt;
}

// Collectives alone form no ring, so their many ranks look only one step ahead.
void DeadlockHunt::seek_ring(const Activity& own, Clock::duration waited) {
  struct Visit {
    Activity activity;
    int from;
  };
  std::map<int, Visit> visits{{rank_, {own, -1}}};
  std::map<int, int> frontier;  // From a rank to one that waits for it.
  for (const int peer : ranks_in(own.blockers)) frontier[peer] = rank_;
  int last = -1;
  while (!frontier.empty() && last < 0) {
    RankMask ranks;
    for (const auto& [rank, from] : frontier) ranks.set(rank);
    const std::map<int, int> asked = std::exchange(frontier, {});
    for (const auto& [rank, answer] : hotline_.survey(ranks, patience)) {
      // The calls would pile up at a frozen rank's door.
      if (answer.outcome == Answer::silent) next_step_ = Clock::now() + waited;
      const Activity& theirs = answer.report.activity;
      visits[rank] = {theirs, asked.at(rank)};
      const bool both_collective =
          own.kind == Activity::collective && theirs.kind == Activity::collective;
      if (!both_collective && waits_for(theirs, rank_, own)) last = rank;
      if (own.kind != Activity::messages || theirs.kind == Activity::forgotten_call) continue;
      for (const int peer : ranks_in(theirs.blockers & ~ranks)) {
        if (!visits.contains(peer)) frontier[peer] = rank;
      }
    }
  }
  // In a large job, many ranks may be asking the same.
  const std::size_t askers = own.kind == Activity::messages ? visits.size() : hosts_.ranks();
  next_step_ += askers / 64 * interval;

  for (int rank = last; rank >= 0; rank = visits.at(rank).from) ring_.insert(ring_.begin(), rank);
  const auto again = revisit(1);
  const auto epoch_of = [&](int rank) { return visits.at(rank).activity.epoch; };
  if (!again || !std::ranges::equal(ring_, *again, {}, epoch_of, &Activity::epoch)) {
    return ring_.clear();
  }
  seen_ = *again;
  next_step_ = {};
}

std::optional<std::vector<Activity>> DeadlockHunt::revisit(std::size_t places) const {
  std::vector<Hotline::Question> questions;
  questions.reserve(ring_.size());
  for (std::size_t i = 0; i < ring_.size(); ++i) {
    questions.push_back({ring_[i], ring_[(i + places) % ring_.size()]});
  }
  const Answers answers = hotline_.ask(questions, patience, {});
  std::vector<Activity> activities;
  for (const int rank : ring_) {
    if (answers.at(rank).outcome != Answer::given) return std::nullopt;
    activities.push_back(answers.at(rank).report.activity);
  }
  return activities;
}

bool DeadlockHunt::is_proved_by(const std::vector<Activity>& later) const {
  for (std::size_t i = 0; i < ring_.size(); ++i) {
    const std::size_t next = (i + 1) % ring_.size();
    const bool is_local =
        later[i].kind == Activity::host_call || hosts_.together(ring_[i], ring_[next]);
    const bool holds = later[i].epoch == seen_[i].epoch &&
                       later[i].pulse >= seen_[i].pulse + beats &&
                       waits_for(later[i], ring_[next], later[next]) &&
                       (is_local || seen_[i].account.is_unanswered_by(later[next].account));
    if (!holds) return false;
  }
  return true;
}

bool DeadlockHunt::waits_for(const Activity& one, int rank, const Activity& other) const {
  if (one.kind != Activity::host_call) {
    return one.kind != Activity::forgotten_call && one.blockers[rank];
  }
  // A GPU's host may join a host call while its messages wait; but collectives have one order.
  return one.is_quiet && other.host_calls < one.host_calls &&
         (synchronous_ || other.kind == Activity::collective);
}

}  // namespace weft
