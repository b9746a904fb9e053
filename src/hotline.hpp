#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <vector>

#include "src/report.hpp"

namespace weft {

/// Lets any rank ask any other how it stands, whatever that rank's program and device are doing,
/// and also after the communicator has failed. A transport implements it. Any thread may use it.
class Hotline {
 public:
  struct Question {
    int rank;
    int about;  ///< See Activity::account.
  };
  using Reporter = std::function<Report(int about)>;

  virtual ~Hotline() = default;

  /// `reporter` runs on the hotline's own thread, until it is replaced. It may be empty.
  virtual void answer_with(Reporter reporter) = 0;
  /// Goes into all reports from now on.
  virtual void post(const Regrouping& regrouping) = 0;

  /// Asks all at once, and tells them `news`. One that is frozen hears that when it thaws.
  [[nodiscard]] virtual Answers ask(std::span<const Question> questions,
                                    std::chrono::milliseconds patience, const News& news) = 0;

  /// The first of each kind that other ranks have told this one.
  [[nodiscard]] virtual News heard() const = 0;
  /// Each rank is watched by two others. These are the ranks whose lines to this one have been cut
  /// with no goodbye, since the last call.
  virtual std::vector<int> take_cut_lines() = 0;
  /// Says whether some neighbours are all gone, and may outlive this.
  [[nodiscard]] virtual std::function<bool()> watch_for_the_end_of(
      std::span<const int> neighbours) const = 0;

  Answers survey(const RankMask& ranks, std::chrono::milliseconds patience, const News& news = {}) {
    std::vector<Question> questions;
    for (const int rank : ranks_in(ranks)) questions.push_back({rank, rank});
    return ask(questions, patience, news);
  }
};

inline RankMask all_ranks(int count) { return RankMask().set() >> (max_job_ranks - count); }

}  // namespace weft
