#pragma once

#include <memory>

#include "weft/matrix.hpp"

namespace weft {

namespace device {
class EpilogueKernels;
}

/// What is applied to a product after its scales and biases.
enum class Activation {
  none,
  gelu,       ///< With the error function.
  gelu_tanh,  ///< Its usual approximation.
  silu,
  swiglu,  ///< silu(left half) * right half, so the result has half the columns.
};

/// A product's kernels with a user's functor in them, from device::make_epilogue. The default is
/// "absent".
struct CustomEpilogue {
  std::shared_ptr<const device::EpilogueKernels> kernels{};
  Coordinates origin{};  ///< What the functor is told of the product's first element.
};

/// What follows an all-reduce in a transformer. For each row x of the reduction:
///   sum = x + residual,   out = sum / sqrt(mean(sum²) + epsilon) * weight.
/// All have the type of `out`, and contiguous rows.
struct RmsNorm {
  ConstMatrix residual{};  ///< Optional.
  Matrix sum{};            ///< Optional. It may be `residual`.
  Vector weight{};
  float epsilon = 1e-6F;
};

}  // namespace weft
