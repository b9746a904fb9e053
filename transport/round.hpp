#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "transport/invitation.hpp"

namespace weft {

/// Whether a caller knows the password, and its numbers are within bounds.
bool is_genuine(const Request& request, const Invitation::Secret& password);

/// The usher's all-gathers, one after the other.
class Round {
 public:
  /// The request is genuine. Throws if it contradicts an earlier one.
  void take(const Request& request);

  /// Whether any rank has ever come.
  [[nodiscard]] bool has_guests() const { return size_ > 0; }
  [[nodiscard]] bool is_complete() const { return has_guests() && std::ssize(parts_) == size_; }
  /// As in "rank 1 and rank 3".
  [[nodiscard]] std::string absentees() const;
  /// Returns all parts in rank order, and begins the next round.
  std::vector<std::byte> finish();

 private:
  int size_ = 0;
  std::map<int, std::vector<std::byte>> parts_;  ///< By rank.
};

}  // namespace weft
