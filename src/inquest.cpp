#include "src/inquest.hpp"

#include <thread>

#include "src/log.hpp"
#include "src/roll_call.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;

constexpr auto patience = 250ms;
constexpr std::chrono::milliseconds warn_after = 30s;
/// After news of a death or a failure, a call that needs nothing more may still finish.
constexpr auto grace = 150ms;

constexpr const char* same_calls = "; all ranks must make the same calls in the same order";

Parting blaming(int culprit, bool disagreed = false) {
  return {static_cast<std::int16_t>(culprit), disagreed};
}

}  // namespace

Inquest::Inquest(Mesh& mesh, Hotline& hotline, const Lookout& lookout,
                 std::chrono::milliseconds timeout, Backend backend)
    : mesh_(mesh),
      hotline_(hotline),
      lookout_(lookout),
      timeout_(timeout),
      name_([&mesh](int rank) { return mesh.name(rank); }),
      hunt_(hotline, mesh.hosts(), mesh.rank(), backend == Backend::cpu) {}

std::optional<Inquest::Finding> Inquest::patrol() {
  if (auto finding = explain_failed_wait()) return finding;
  if (dead_ >= 0) {
    if (Clock::now() - died_at_ < grace) return std::nullopt;
    const Activity own = lookout_.activity(mesh_.rank());
    const std::string what =
        own.kind == Activity::nothing ? concat("rank ", mesh_.rank()) : here(own.call.str());
    return Finding{
        {ErrorCode::peer_lost, concat(what, " has lost ", name_(dead_), ", which has died")},
        blaming(dead_)};
  }
  const auto since = lookout_.waiting_since();
  return since ? look_into_long_wait(*since) : std::nullopt;
}

std::optional<Inquest::Finding> Inquest::explain_failed_wait() {
  const auto failure = lookout_.failure();
  if (!failure) return std::nullopt;
  const auto& [code, call, peer, reason] = *failure;
  if (code == ErrorCode::mismatch) return disagreement(call, peer, " met another call on ");
  if (code == ErrorCode::peer_lost) return loss(call, peer);
  return conclude(code, concat(here(call), " cannot reach ", name_(peer), ": ", reason), {});
}

Inquest::Finding Inquest::explain_host_call(const Error& error) {
  const ErrorCode code = error.code();
  const Parting parting = mesh_.blamed();
  if (parting.disagreed) await_verdict();
  if (code != ErrorCode::timeout && code != ErrorCode::mismatch) {
    return conclude(code, error.what(), parting);
  }
  return conclude(code, error.what(), parting, side_by_side(roll_call(), name_));
}

void Inquest::spread_news_of_a_death() {
  if (dead_ >= 0) return;
  died_at_ = Clock::now();
  dead_ = hotline_.heard().dead;
  for (const int rank : hotline_.take_cut_lines()) {
    // Something on the way may have cut the line of a rank that lives.
    if (dead_ >= 0 || survey(RankMask().set(rank))[rank].outcome == Answer::given) continue;
    dead_ = rank;
    survey(all_ranks(mesh_.size()), {.dead = rank});
  }
}

std::optional<Inquest::Finding> Inquest::look_into_long_wait(Clock::time_point since) {
  const Activity own = lookout_.activity(mesh_.rank());
  if (own.kind == Activity::nothing) return std::nullopt;
  const auto waited = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - since);
  if (const auto heard = hotline_.heard().verdict; heard && waited >= grace) {
    const bool is_a_loss = heard->code == ErrorCode::peer_lost && heard->culprit >= 0;
    const std::string why =
        is_a_loss ? name_(heard->culprit) + " has died, failed or left" : "a peer has failed";
    return conclude(ErrorCode::peer_lost, concat(here(own.call.str()), " is given up, since ", why),
                    blaming(heard->culprit));
  }
  // A host call keeps its own time.
  const bool too_long = timeout_ != 0ms && waited >= timeout_ && own.kind != Activity::host_call;
  const auto long_enough = timeout_ != 0ms ? std::min(warn_after, timeout_ / 2) : warn_after;
  if (!too_long && (waited < long_enough || warned_about_ == since)) {
    const auto next = hunt_.step(own, since);
    if (!next) return std::nullopt;
    return disagreement(own.call.str(), *next, " waits for ever: it has met another call on ");
  }

  Answers answers = roll_call();
  answers[mesh_.rank()] = {Answer::given, {own}};
  const RankMask late = holding_up(mesh_.rank(), answers);
  const std::string complaint =
      concat(here(own.call.str()), " has waited ", std::chrono::duration<double>(waited).count(),
             " s for ", late.any() ? names_of(late, name_) : "its own proxy or device");
  if (too_long) {
    return conclude(ErrorCode::timeout, complaint + "; WEFT_TIMEOUT sets the limit",
                    blaming(late.any() ? ranks_in(late).front() : -1),
                    side_by_side(answers, name_));
  }
  warned_about_ = since;
  write_log(LogLevel::warn, complaint + side_by_side(answers, name_));
  return std::nullopt;
}

Inquest::Finding Inquest::disagreement(const std::string& call, int peer, const char* how) {
  const std::string calls = hotline_.heard().verdict ? "" : side_by_side(roll_call(), name_);
  return conclude(ErrorCode::mismatch, concat(here(call), how, name_(peer), same_calls),
                  blaming(peer, true), calls);
}

Inquest::Finding Inquest::loss(const std::string& call, int peer) {
  Parting parting = mesh_.parting_of(peer);
  if (parting.culprit >= 0) await_verdict();
  const std::optional<Verdict> heard = hotline_.heard().verdict;
  // A farewell across the network may be lost.
  if (parting.culprit < 0 && heard) {
    parting = blaming(heard->culprit, heard->code == ErrorCode::mismatch);
  }
  if (parting.culprit < 0) parting = blaming(dead_ >= 0 ? dead_ : peer);

  std::string reason = concat(here(call), " was waiting for ", name_(peer), ", which");
  if (parting.disagreed) {
    reason += concat(" met another call on ", name_(parting.culprit), same_calls);
    return conclude(ErrorCode::mismatch, reason, parting);
  }
  reason += " has died, failed or left";
  if (parting.culprit != peer) reason += " because of " + name_(parting.culprit);
  // A rank that aborts tells nobody, but can be asked.
  if (const auto theirs = heard ? std::nullopt : verdict_of(peer)) {
    if (theirs->code != ErrorCode::peer_lost) reason += ": " + theirs->reason.str();
  }
  return conclude(ErrorCode::peer_lost, reason, parting);
}

Inquest::Finding Inquest::conclude(ErrorCode code, const std::string& reason, Parting parting,
                                   const std::string& calls) {
  const std::optional<Verdict> heard = hotline_.heard().verdict;
  if (!heard) {
    if (parting.disagreed) code = ErrorCode::mismatch;
    const Verdict verdict{code, parting.culprit, Text<480>(reason), Text<1200>(calls)};
    survey(all_ranks(mesh_.size()) & ~unanswering_, {.verdict = verdict});
    return {{code, reason + calls}, parting};
  }
  std::string message = reason;
  if (code == ErrorCode::peer_lost && heard->code != code) {
    message += ": " + heard->reason.str();
    parting.disagreed = heard->code == ErrorCode::mismatch;
  }
  // The first to fail saw the others before any had left.
  message += heard->calls.str().empty() ? calls : heard->calls.str();
  return {{parting.disagreed ? ErrorCode::mismatch : code, message}, parting};
}

void Inquest::await_verdict() const {
  for (const auto end = Clock::now() + grace;
       !hotline_.heard().verdict && dead_ < 0 && Clock::now() < end;) {
    std::this_thread::sleep_for(1ms);
  }
}

std::optional<Verdict> Inquest::verdict_of(int rank) {
  return survey(RankMask().set(rank))[rank].report.verdict;
}

Answers Inquest::roll_call() {
  Answers answers = survey(all_ranks(mesh_.size()));
  for (const auto& [rank, answer] : answers) unanswering_[rank] = answer.outcome != Answer::given;
  return answers;
}

// An error must come out even if the process has no descriptor left to ask with.
Answers Inquest::survey(const RankMask& ranks, const News& news) try {
  return hotline_.survey(ranks, patience, news);
} catch (const Error& error) {
  log(LogLevel::warn, "rank ", mesh_.rank(), " cannot ask the others: ", error.what());
  Answers answers;
  for (const int rank : ranks_in(ranks)) answers[rank] = {};
  return answers;
}

std::string Inquest::here(const std::string& call) const {
  return concat(call, " on rank ", mesh_.rank());
}

}  // namespace weft
