#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/hosts.hpp"
#include "src/ledger.hpp"
#include "weft/connect.hpp"

// What ranks tell each other over the hotline. It is all plain data.

namespace weft {

using RankMask = std::bitset<max_job_ranks>;

inline std::vector<int> ranks_in(const RankMask& mask) {
  std::vector<int> ranks;
  for (int rank = 0; rank < max_job_ranks; ++rank) {
    if (mask[rank]) ranks.push_back(rank);
  }
  return ranks;
}

/// The first `Size` letters of a string.
template <std::size_t Size>
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view text) { text.copy(letters_.data(), Size); }

  [[nodiscard]] std::string str() const {
    return {letters_.data(), strnlen(letters_.data(), Size)};
  }

 private:
  std::array<char, Size> letters_{};
};

/// What a rank is doing.
struct Activity {
  /// What it waits in. A *host call* is one that the ranks' hosts make together, like `allocate`.
  enum Kind : std::uint8_t { nothing, collective, messages, host_call, forgotten_call };

  Kind kind = nothing;
  Text<160> call{};  ///< Or the last, if it waits in none.
  std::uint32_t signature = 0;
  RankMask awaited{};

  // The rest is evidence for DeadlockHunt.
  RankMask blockers{};           ///< Those that its first team awaits.
  std::uint64_t epoch = 0;       ///< Stays the same for as long as that wait does.
  std::uint64_t pulse = 0;       ///< Rises whenever the team is seen to have looked again in vain.
  std::uint64_t host_calls = 0;  ///< That it has begun.
  bool is_quiet = false;         ///< In a host call, with none of its launches left to run.
  Ledger::Account account{};     ///< With the rank that the question was about.
};

/// Why a rank has failed.
struct Verdict {
  ErrorCode code = ErrorCode::system;
  int culprit = -1;  ///< Negative if no other rank is to blame.
  Text<480> reason;
  Text<1200> calls;  ///< Of all ranks, side by side; may be empty.
};

/// What a rank tells others unasked.
struct News {
  std::optional<Verdict> verdict{};
  int dead = -1;              ///< A rank whose process has died.
  bool has_moved_on = false;  ///< The survivors have a new communicator.
};

/// A rank's part in making a communicator of some of the ranks.
struct Regrouping {
  int leader = -1;   ///< Whom it follows; negative if it is not regrouping.
  RankMask members;  ///< Set by the leader once all follow it, as is
  UniqueId id;       ///< the id by which they meet.
};

struct Report {
  Activity activity{};
  std::optional<Verdict> verdict{};
  Regrouping regrouping{};
};

/// What came of asking a rank.
struct Answer {
  /// A rank that is *gone* has died, or destroyed its communicator.
  enum Outcome : std::uint8_t { silent, gone, given };

  Outcome outcome = silent;
  Report report{};
};

/// By rank.
using Answers = std::map<int, Answer>;

}  // namespace weft
