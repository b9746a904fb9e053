#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>

namespace weft {

/// A first-fit allocator of offsets. The same calls give the same offsets on every rank.
class FreeRanges {
 public:
  explicit FreeRanges(std::size_t capacity) : capacity_(capacity), free_{{0, capacity}} {}

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool unused() const { return !free_.empty() && free_.begin()->second == capacity_; }

  std::optional<std::size_t> take(std::size_t bytes) {
    const auto fit =
        std::ranges::find_if(free_, [&](auto& range) { return range.second >= bytes; });
    if (fit == free_.end()) return std::nullopt;
    const auto [offset, length] = *fit;
    free_.erase(fit);
    if (length > bytes) free_[offset + bytes] = length - bytes;
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    if (const auto next = free_.extract(offset + bytes)) bytes += next.mapped();
    const auto after = free_.lower_bound(offset);
    if (after != free_.begin()) {
      auto& [previous, length] = *std::prev(after);
      if (previous + length == offset) {
        length += bytes;
        return;
      }
    }
    free_[offset] = bytes;
  }

 private:
  std::size_t capacity_;
  std::map<std::size_t, std::size_t> free_;  ///< Offset to length; neighbours are always merged.
};

}  // namespace weft
