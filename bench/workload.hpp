#pragma once

#include <functional>
#include <vector>

#include "bench/bench.hpp"

namespace bench {

/// A part of the output, and where in an input it comes from. All but `source` count elements.
struct Piece {
  weft::Shape shape;
  Index first;
  Index stride;
  int source;  ///< A rank, or the number of ranks for their combination.
  Index source_first;
  Index source_stride;
};

/// One of Weft's plain operations at one size.
struct Workload {
  std::size_t count = 0;      ///< Elements in a block; 0 if the size is too small for one.
  std::size_t bytes = 0;      ///< As in nccl-tests, those of the larger buffer.
  std::size_t footprint = 0;  ///< The most that a buffer spans on any rank.
  std::size_t touched = 0;    ///< What a rank must read, plus what it must write.
  std::vector<Piece> pieces{};
  Operation run{};
};

/// The command line's operation on blocks of `count` elements.
Traffic traffic_of(const Context& context, std::size_t count);
/// Weft's form of it.
Operation own_operation(const Context& context, const Traffic& traffic);

/// Both are of at most `bytes`.
Workload contiguous_workload(const Context& context, std::size_t bytes);
Workload strided_workload(const Context& context, std::size_t bytes);

}  // namespace bench
