#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "src/deadlock.hpp"
#include "src/hotline.hpp"
#include "src/lookout.hpp"
#include "src/mesh.hpp"

namespace weft {

/// Finds out, with the other ranks, whether the communicator has failed and who is to blame. The
/// first rank to know tells all others, so the reason does not leave with it. Its methods wait for
/// answers, but never for long. One thread at a time may use it.
class Inquest {
 public:
  /// A failure, as this rank is to report it.
  struct Finding {
    Error error;
    Parting parting{};
  };

  Inquest(Mesh& mesh, Hotline& hotline, const Lookout& lookout, std::chrono::milliseconds timeout,
          Backend backend);

  /// Call it at short intervals. It also warns of a long wait.
  std::optional<Finding> patrol();
  /// Only of a wait that has been given up.
  std::optional<Finding> explain_failed_wait();
  Finding explain_host_call(const Error& error);
  /// If this rank is one of those that watch a dead one, it tells all others. That goes on after a
  /// failure.
  void spread_news_of_a_death();

 private:
  using Clock = Lookout::Clock;

  std::optional<Finding> look_into_long_wait(Clock::time_point since);
  Finding disagreement(const std::string& call, int peer, const char* how);
  Finding loss(const std::string& call, int peer);
  /// Adds what another rank has found, or else tells all others.
  Finding conclude(ErrorCode code, const std::string& reason, Parting parting,
                   const std::string& calls = "");
  /// A peer that has heard one first may leave before it gets here.
  void await_verdict() const;
  [[nodiscard]] std::optional<Verdict> verdict_of(int rank);
  /// Of all ranks.
  Answers roll_call();
  Answers survey(const RankMask& ranks, const News& news = {});
  [[nodiscard]] std::string here(const std::string& call) const;

  Mesh& mesh_;
  Hotline& hotline_;
  const Lookout& lookout_;
  std::chrono::milliseconds timeout_;
  std::function<std::string(int)> name_;
  DeadlockHunt hunt_;
  Clock::time_point warned_about_;
  int dead_ = -1;
  Clock::time_point died_at_;
  RankMask unanswering_;  ///< In the last roll call.
};

}  // namespace weft
