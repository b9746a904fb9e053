#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "src/hosts.hpp"
#include "src/hotline.hpp"

namespace weft {

/// Finds calls that disagree without ever seeing each other's flags: a collective that meets a
/// message or a host call, or messages that wait for each other.
///
/// A rank's calls run one after the other, so a ring of ranks, each waiting for the next, stands
/// for ever, provided that the waits are real and simultaneous. A rank that is only slow must not
/// be taken for one that is stuck, so time is no evidence. Once all the waits of a ring have been
/// seen, each rank must look again and still be in the same wait, and no transfer may be on its way
/// to end one.
class DeadlockHunt {
 public:
  using Clock = std::chrono::steady_clock;

  /// A CPU's calls are `synchronous`.
  DeadlockHunt(Hotline& hotline, const Hosts& hosts, int rank, bool synchronous)
      : hotline_(hotline), hosts_(hosts), rank_(rank), synchronous_(synchronous) {}

  /// Call it at short intervals while this rank waits. Returns the next rank of a ring, once one
  /// through this rank is proved.
  std::optional<int> step(const Activity& own, Clock::time_point waiting_since);

 private:
  void seek_ring(const Activity& own, Clock::duration waited);
  /// Asks the ring's ranks, each about the one that is so many places on.
  [[nodiscard]] std::optional<std::vector<Activity>> revisit(std::size_t places) const;
  [[nodiscard]] bool is_proved_by(const std::vector<Activity>& later) const;
  [[nodiscard]] bool waits_for(const Activity& one, int rank, const Activity& other) const;

  Hotline& hotline_;
  const Hosts& hosts_;
  int rank_;
  bool synchronous_;

  Clock::time_point since_;
  Clock::time_point next_step_;
  std::vector<int> ring_;       ///< It begins with this rank.
  std::vector<Activity> seen_;  ///< Of its ranks.
};

}  // namespace weft
