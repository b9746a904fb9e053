#pragma once

#include <functional>

#include "src/machine.hpp"

namespace weft {

inline constexpr Index least_band_bytes = 512 << 10;
/// Of elements, so that a band's rows begin on 16 bytes.
inline constexpr Index band_row_multiple = 8;

/// What is to be cut into bands: some rows or columns. All ranks have the same.
struct Lines {
  Index count;
  Index bytes_each;
  Index grain;    ///< A band best has a multiple of this many,
  Index fitting;  ///< and at most this many.
  /// What a band of so many takes to multiply, if that is known.
  std::function<double(const Machine&, Index)> cycles{};
};

struct BandPlan {
  Index length;
  Index bands;
  int carriers;     ///< The teams that move data,
  int multipliers;  ///< and those that multiply.
  bool forks;       ///< They do so at once, on two streams.
};

/// A pure function.
BandPlan plan_bands(const Machine& machine, const Lines& lines);

}  // namespace weft
