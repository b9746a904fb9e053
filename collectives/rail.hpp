#pragma once

#include <functional>
#include <vector>

#include "collectives/trip_writer.hpp"

namespace weft {

/// The ranks that have the same place on all hosts, as one of them exchanges a dense *train* of
/// bytes with the others. A train has a *stretch* for each host. A rank that is on no rail takes
/// the same steps with an empty train.
class Rail {
 public:
  using Stretches = std::vector<Index>;  ///< Where each begins, and the last ends.

  /// `room` is the length of the longest train of any rail. A sum is divided by `divisor` last.
  Rail(const Terrain& terrain, TripWriter& trip, Index room, Op op, int divisor);

  /// Combines all hosts' trains into `to`, with a wave for each level of the tree. In these two,
  /// `kept` is a copy of the train that is quicker to read.
  void combine_all(std::byte* train, std::byte* kept, Index bytes, std::byte* to);
  /// Combines all hosts' copies of this host's stretch, in one wave; `to` may leave out its
  /// padding. No rail has a stretch that is longer than `longest`.
  void combine_stretches(std::byte* train, std::byte* kept, const Stretches& stretches,
                         Index longest, const Matrix& to);

  /// Completes the train from each host's stretch, with a wave for each level of the tree.
  void spread_by_tree(std::byte* train, const Stretches& stretches);
  /// The same in one wave, on the hosts that want it.
  void spread(std::byte* train, const Stretches& stretches, const std::function<bool(int)>& wants);
  /// Gives each host its stretch of the source's train, in one wave.
  void deal(std::byte* train, const Stretches& stretches, int source);

 private:
  /// Sends `own` to the hosts that hear from this one about its node at `depth`, and calls
  /// `receive(number, node, peer)` for each sibling of that node.
  template <class Receive>
  void meet_siblings(int depth, std::byte* own, Index bytes, const Receive& receive);
  void fold(const Terms& terms, std::byte* to, int depth);
  [[nodiscard]] int rank_on(Index host) const;

  const Hosts& hosts_;
  const HostTree& tree_;
  TripWriter& trip_;
  int host_;
  int place_;
  Index room_;
  Op op_;
  int divisor_;
};

}  // namespace weft
