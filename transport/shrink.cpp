// Makes a communicator of some ranks, with no help from the others or from the mesh.
//
// The ranks follow the lowest of them, and say so over the hotline. Once all do, that leader makes
// a unique id, which they fetch. If the meeting fails, they begin again.

#include <algorithm>
#include <thread>
#include <utility>

#include "src/agreement.hpp"
#include "src/roll_call.hpp"
#include "src/settings.hpp"
#include "transport/assembly.hpp"
#include "transport/guest.hpp"
#include "transport/socket_hotline.hpp"
#include "transport/usher.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// A hotline answers at once, so a rank that is silent for this long is frozen or out of reach.
constexpr milliseconds longest_silence = 5s;
constexpr milliseconds patience_to_tell = 250ms;
constexpr milliseconds longest_pause = 100ms;
constexpr int most_attempts = 4;

class Regrouper {
 public:
  /// Candidates that turn out to be gone or silent are dropped if it is `tolerant`, else an error.
  Regrouper(detail::State& parent, RankMask candidates, bool tolerant, const Options& options)
      : parent_(parent),
        hotline_(*parent.hotline),
        candidates_(candidates),
        tolerant_(tolerant),
        heritage_(parent.heritage) {
    // Ranks that still wait in the parent must hear that it has ended.
    if (const auto error = parent.watchdog->error()) {
      news_.verdict = {error->code(), -1, Text<480>(error->what()), {}};
    }
    // A rank with a wrong option must still meet the others, to tell them.
    try {
      heritage_.settings = child_settings(options, parent);
    } catch (const Error& error) {
      objection_ = error;
    }
  }
  Regrouper(const Regrouper&) = delete;
  Regrouper& operator=(const Regrouper&) = delete;
  ~Regrouper() { hotline_.post({}); }

  Communicator run() {
    for (int attempt = 1;; ++attempt) {
      const Regrouping plan = agree();
      try {
        return meet(plan);
      } catch (const Error& error) {
        const bool has_lost_a_rank =
            !has_met_ || error.code() == ErrorCode::peer_lost || error.code() == ErrorCode::timeout;
        if (!has_lost_a_rank || attempt == most_attempts) throw;
      }
    }
  }

 private:
  [[nodiscard]] milliseconds timeout() const { return timeout_of(heritage_.settings); }
  [[nodiscard]] milliseconds silence() const {
    return timeout() == 0ms ? longest_silence : std::min(timeout(), longest_silence);
  }

  Regrouping agree() {
    hotline_.post({});
    ask(candidates_);
    const Deadline deadline = deadline_after(timeout());
    RankMask awaited = candidates_;
    for (milliseconds pause = 1ms;; pause = std::min(2 * pause, longest_pause)) {
      const int leader = ranks_in(candidates_).front();
      const bool leads = leader == parent_.rank();
      hotline_.post({leader, {}, {}});
      for (const auto& [rank, answer] : ask(leads ? awaited : RankMask().set(leader))) {
        const Regrouping& theirs = answer.report.regrouping;
        if (leads && theirs.leader == leader) awaited.reset(rank);
        const bool is_fresh = theirs.id.bytes != parent_.last_regrouping.bytes;
        if (!leads && theirs.members[parent_.rank()] && is_fresh) return theirs;
      }
      awaited &= candidates_;
      if (leads && awaited.none()) return invite();
      if (Deadline::clock::now() >= deadline) name_the_late();
      std::this_thread::sleep_for(pause);
    }
  }

  Answers ask(const RankMask& ranks) {
    Answers answers = hotline_.survey(ranks, silence(), news_);
    require_not_to_be_left_behind();
    for (const auto& [rank, answer] : answers) {
      if (answer.outcome == Answer::given || rank == parent_.rank()) continue;
      if (!tolerant_) {
        fail(ErrorCode::peer_lost, parent_.mesh->name(rank),
             answer.outcome == Answer::gone ? " has died or left" : " does not answer",
             "; exclude it too");
      }
      candidates_.reset(rank);
    }
    return answers;
  }

  /// A rank that was dropped while it was frozen must not found a job of its own.
  void require_not_to_be_left_behind() const {
    if (!hotline_.heard().has_moved_on) return;
    fail(ErrorCode::peer_lost, "the survivors have gone on already, without this call");
  }

  Regrouping invite() {
    const auto interfaces = interfaces_for(*parent_.mesh, heritage_.settings);
    const Regrouping plan{parent_.rank(), candidates_, encode(start_usher(silence(), interfaces))};
    hotline_.post(plan);
    return plan;
  }

  [[noreturn]] void name_the_late() {
    RankMask late;
    for (const auto& [rank, answer] : ask(candidates_)) {
      late[rank] = answer.outcome == Answer::given && answer.report.regrouping.leader < 0;
    }
    fail(ErrorCode::timeout,
         late.any() ? names_of(late, [&](int rank) { return parent_.mesh->name(rank); }) : "a rank",
         " did not arrive; WEFT_TIMEOUT sets the limit");
  }

  Communicator meet(const Regrouping& plan) {
    parent_.last_regrouping = plan.id;
    const std::vector<int> members = ranks_in(plan.members);
    const auto size = static_cast<int>(members.size());
    const auto place =
        static_cast<int>(std::ranges::find(members, parent_.rank()) - members.begin());
    Guest guest(decode(plan.id), place, size, silence());
    const AllGather all_gather = std::bind_front(&Guest::all_gather, &guest);
    has_met_ = false;
    together(all_gather, size, [] {});
    has_met_ = true;
    hotline_.post({});
    guest.set_timeout(timeout());
    together(all_gather, size, [&] {
      if (objection_) throw Error(*objection_);
      if (!tolerant_ && plan.members != candidates_) {
        fail(ErrorCode::invalid_argument, "the ranks exclude different ones");
      }
    });
    Communicator made = assemble(all_gather, place, size, parent_.device->info(), heritage_, {});
    // Through the usher, all learn alike whether all have succeeded.
    together(all_gather, size, [&] { require_not_to_be_left_behind(); });
    if (tolerant_) {
      hotline_.survey(all_ranks(parent_.size()), patience_to_tell, {.has_moved_on = true});
    }
    return made;
  }

  detail::State& parent_;
  Hotline& hotline_;
  RankMask candidates_;
  bool tolerant_;
  detail::Heritage heritage_;
  News news_;
  std::optional<Error> objection_;
  bool has_met_ = false;
};

Communicator regroup(const char* call, detail::State& parent, const RankMask& candidates,
                     bool tolerant, const Options& options) try {
  if (const auto error = parent.watchdog->error()) parent.watchdog->report(*error);
  const std::scoped_lock lock(parent.turn);
  const Device::Scope scope(*parent.device);
  return Regrouper(parent, candidates, tolerant, options).run();
} catch (const Error& cause) {
  fail(cause.code(), call, ": ", cause.what());
}

}  // namespace

// NOLINTBEGIN(readability-make-member-function-const): they are collective calls.
Communicator Communicator::shrink(const Options& options) {
  abort();
  return regroup("shrink", state(), all_ranks(size()), true, options);
}

Communicator Communicator::without(const std::vector<int>& excluded, const Options& options) {
  RankMask members = all_ranks(size());
  for (const int other : excluded) {
    if (other < 0 || other >= size() || other == rank()) {
      fail(ErrorCode::invalid_argument, "without: excluded holds rank ", other, " of ", size(),
           other == rank() ? ", the caller; but only those that stay call" : "");
    }
    members.reset(other);
  }
  return regroup("without", state(), members, false, options);
}
// NOLINTEND(readability-make-member-function-const)

}  // namespace weft
