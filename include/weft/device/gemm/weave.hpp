#pragma once

#include <algorithm>

#include "weft/shape.hpp"

/// For a loop that calls a kernel's code. On the CPU that must be flattened into each vector
/// width's copy, which GCC does not reliably do through an always_inline function.
#if defined(__CUDACC__) || defined(__HIP__)
#define WEFT_VISITS [[gnu::always_inline]]
#else
#define WEFT_VISITS
#endif

namespace weft::device {

/// An order for the rows of a matrix that is divided among the ranks: in each turn, a strip of rows
/// from every rank's shard. A tile of such *woven* rows loads all links alike, whether its rows
/// come from the ranks or go to them. Where the shards run out, a woven row stands for no row.
///
/// With one strip, woven rows are the matrix's own.
struct Weave {
  int strips;
  int strip_rows;
  Index stride;  ///< From one shard's first row to the next one's.
  Index length;  ///< The rows that are taken from a whole shard.
  Index rows;    ///< Of the matrix.

  static constexpr Weave none(Index rows) { return {1, 1, 0, rows, rows}; }

  [[nodiscard]] constexpr int period() const { return strips * strip_rows; }
  [[nodiscard]] constexpr Index woven_rows() const {
    return strips == 1 ? rows : ceil_div<Index>(length, strip_rows) * period();
  }

  /// The same order, with one strip if a single turn takes all rows as they lie.
  [[nodiscard]] constexpr Weave simplified() const {
    return strips == 1 || stride == strip_rows ? none(rows) : *this;
  }

  /// A shard's strip of the turn that begins at the woven row `start`.
  [[nodiscard]] constexpr Range strip(Index start, int shard) const {
    const Index taken = static_cast<unsigned>(start) / strips;
    const Index first = shard * stride + taken;
    const Index left = std::min(length - taken, rows - first);
    return {first, std::min<Index>(strip_rows, left)};
  }

  /// Not below `rows` if it stands for none.
  [[nodiscard]] constexpr Index row_of(Index woven) const {
    if (strips == 1) return woven;
    const int in_turn = static_cast<int>(static_cast<unsigned>(woven) % period());
    const Range run = strip(woven - in_turn, in_turn / strip_rows);
    return in_turn % strip_rows < run.count ? run.first + in_turn % strip_rows : rows;
  }

  /// Calls `visit(offset, run)` for each run of the matrix's rows in some whole turns; `offset`
  /// counts woven rows from their beginning.
  template <class Visit>
  WEFT_VISITS constexpr void for_each_run(Range woven, const Visit& visit) const {
    const int step = strips == 1 ? static_cast<int>(woven.count) : strip_rows;
    for (int offset = 0, shard = 0; offset < woven.count; offset += step) {
      const Range run = strips == 1 ? Range{woven.first, std::min(woven.count, rows - woven.first)}
                                    : strip(woven.first + offset - Index{shard} * step, shard);
      if (run.count > 0) visit(offset, run);
      shard = shard + 1 < strips ? shard + 1 : 0;
    }
  }
};

}  // namespace weft::device
