#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "weft/device/affine.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

WEFT_DEVICE Affine row_affine(const GemmJob& job, Index woven_row) {
  const Epilogue& epilogue = job.epilogue;
  return load_affine(epilogue.row_scale, epilogue.row_bias, job.schedule.weave.row_of(woven_row));
}

WEFT_DEVICE Affine column_affine(const Epilogue& epilogue, Index column) {
  return load_affine(epilogue.column_scale, epilogue.column_bias, column);
}

/// Calls `use(f)` with the function that an activation applies, in SwiGLU to the gate; not if none.
template <class Use>
WEFT_DEVICE void with_activation(Activation activation, const Use& use) {
  constexpr float root_of_half = std::numbers::sqrt2_v<float> / 2;
  constexpr float root_of_8_over_pi = 4 * root_of_half * std::numbers::inv_sqrtpi_v<float>;
  if (activation == Activation::none) return;
  if (activation == Activation::gelu) {
    return use([](float x) { return x * (0.5F + 0.5F * erff(x * root_of_half)); });
  }
  // (1 + tanh(y)) / 2 is sigmoid(2 y), so these two differ only in their polynomial.
  const bool gelu = activation == Activation::gelu_tanh;
  const float linear = gelu ? root_of_8_over_pi : 1;
  const float cubic = gelu ? 0.044715F * root_of_8_over_pi : 0;
  use([=](float x) { return x * sigmoid(x * (linear + cubic * x * x)); });
}

/// Stands for no custom epilogue.
struct NoFunctor {
  static constexpr bool is_present = false;
};

/// A user's functor, in a launch that computes a rank's product from `origin` on.
template <class Functor>
struct PlacedFunctor {
  static constexpr bool is_present = true;

  Functor functor;
  Coordinates origin;

  /// Of a row and a column that the launch has.
  WEFT_DEVICE float operator()(float value, Index row, Index column) const {
    return functor(value, origin.row + row, origin.column + column);
  }
};

/// Tiles reach past the product. Their sums there are not stored, but the functor is spared
/// indices that do not exist: it gets the nearest that do.
WEFT_DEVICE int nearest_row(const Schedule& schedule, Index woven_row) {
  const Weave& weave = schedule.weave;
  const Index rows = weave.strips == 1 ? schedule.product.rows : weave.rows;
  return static_cast<int>(std::min(weave.row_of(woven_row), rows - 1));
}

WEFT_DEVICE int nearest_column(const Schedule& schedule, int column) {
  return std::min(column, static_cast<int>(schedule.product.columns) - 1);
}

}  // namespace weft::device::inline WEFT_PLATFORM
