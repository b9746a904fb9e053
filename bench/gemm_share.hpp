#pragma once

#include "bench/bench.hpp"

namespace bench {

/// A rank's part in a whole product.
struct Share {
  weft::Axis axis;
  weft::Rect product;
  weft::Rect multiplied;  ///< Of A, like `held`.
  weft::Rect held;
  weft::Rect out;
  Traffic traffic;  ///< The plain collective that moves as much, rounded up to equal blocks.
};

Share share_of(const Context& context, const Problem& problem, int rank);

/// `gathered` is null unless the command line asks for it.
weft::GemmPlan run_fused(const Context& context, const weft::Gemm& gemm, weft::Axis axis,
                         const weft::Matrix& gathered);

}  // namespace bench
