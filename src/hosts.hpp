#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

namespace weft {

inline constexpr int max_job_ranks = 1024;

/// Which ranks share a host, and so memory. Hosts are numbered in the order of their first ranks. A
/// rank's *neighbours* are those of its host, itself too, and its *place* is its number among them.
class Hosts {
 public:
  /// Ranks with equal labels share a host.
  explicit Hosts(std::span<const int> labels) {
    std::map<int, int> numbers;
    for (const int label : labels) {
      const auto [entry, is_new] = numbers.emplace(label, count());
      if (is_new) members_.emplace_back();
      std::vector<int>& members = members_[entry->second];
      seats_.push_back({entry->second, static_cast<int>(members.size())});
      members.push_back(ranks() - 1);
    }
    const auto [fewest, most] = std::ranges::minmax_element(members_, {}, &std::vector<int>::size);
    fewest_ = static_cast<int>(fewest->size());
    most_ = static_cast<int>(most->size());
  }

  [[nodiscard]] int count() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] int ranks() const { return static_cast<int>(seats_.size()); }
  [[nodiscard]] int host_of(int rank) const { return seats_.at(rank).host; }
  [[nodiscard]] int place_of(int rank) const { return seats_.at(rank).place; }
  [[nodiscard]] bool together(int one, int other) const { return host_of(one) == host_of(other); }
  [[nodiscard]] std::span<const int> members(int host) const { return members_.at(host); }
  [[nodiscard]] std::span<const int> neighbours(int rank) const { return members(host_of(rank)); }
  /// The ranks of the smallest host, and of the largest.
  [[nodiscard]] int fewest() const { return fewest_; }
  [[nodiscard]] int most() const { return most_; }

 private:
  struct Seat {
    int host;
    int place;
  };

  std::vector<Seat> seats_;
  std::vector<std::vector<int>> members_;
  int fewest_ = 0;
  int most_ = 0;
};

}  // namespace weft
