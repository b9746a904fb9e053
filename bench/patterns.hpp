#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bench/workload.hpp"

namespace bench {

/// Fresh random inputs for all ranks, and their combination. Each repeats with a short period,
/// which makes a gigabyte quick to fill and to check.
class Patterns {
 public:
  /// All ranks pass the same seed. Every buffer that the other functions are given has `bytes`.
  Patterns(const Context& context, std::size_t bytes, std::uint64_t seed);

  /// With this rank's input.
  void fill(void* buffer) const;
  void poison(void* buffer) const;
  [[nodiscard]] std::int64_t count_wrong(const void* buffer, std::span<const Piece> pieces) const;

 private:
  using Pattern = std::vector<std::byte>;

  void repeat(const Pattern& pattern, void* buffer) const;
  /// Compares `count` elements with a source's, from its element `first` on.
  [[nodiscard]] std::int64_t compare(const std::byte* got, Index count, int source,
                                     Index first) const;

  const Context& context_;
  Index element_;
  Index count_;
  Index period_;
  std::vector<Pattern> patterns_;  ///< By Piece::source.
};

}  // namespace bench
