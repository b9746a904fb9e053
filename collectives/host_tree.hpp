#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "weft/shape.hpp"

namespace weft {

/// The one tree in which hosts combine. A node is a run of hosts, and has up to `fan` children of
/// nearly equal size. Depth 0 is the root, and `height()` the single hosts.
class HostTree {
 public:
  static constexpr Index fan = 4;

  explicit HostTree(Index hosts) : levels_{{{0, hosts}}} {
    Index room = 1;
    while (room < hosts) room *= fan;
    for (room /= fan; room > 0; room /= fan) {
      std::vector<Range> children;
      for (const Range& node : levels_.back()) {
        const Index parts = ceil_div(node.count, room);
        const auto start_of = [&](Index part) { return ceil_div(node.count * part, parts); };
        for (Index part = 0; part < parts; ++part) {
          children.push_back({node.first + start_of(part), start_of(part + 1) - start_of(part)});
        }
      }
      levels_.push_back(std::move(children));
    }
  }

  [[nodiscard]] int height() const { return static_cast<int>(levels_.size()) - 1; }
  [[nodiscard]] std::span<const Range> level(int depth) const { return levels_.at(depth); }

  /// The number of the node that holds a host, within its level.
  [[nodiscard]] Index node_of(Index host, int depth) const {
    const auto nodes = level(depth);
    return std::ranges::upper_bound(nodes, host, {}, &Range::first) - nodes.begin() - 1;
  }

  /// Their numbers in the next level.
  [[nodiscard]] Range children(Index node, int depth) const {
    const Range hosts = level(depth)[node];
    const Index first = node_of(hosts.first, depth + 1);
    return {first, node_of(hosts.first + hosts.count - 1, depth + 1) + 1 - first};
  }

  /// From which host of `theirs` a host of its sibling `own` hears.
  static Index counterpart(Index host, Range own, Range theirs) {
    return theirs.first + (host - own.first) % theirs.count;
  }

 private:
  std::vector<std::vector<Range>> levels_;
};

}  // namespace weft
