#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "weft/device/gemm/job.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Calls `visitor(T{})` for one of the types that a product's results and vectors may have.
template <class Visitor>
WEFT_DEVICE decltype(auto) visit_float(Type type, const Visitor& visitor) {
  if (type == Type::bf16) return visitor(bf16{});
  if (type == Type::fp16) return visitor(fp16{});
  return visitor(float{});
}

template <class T>
WEFT_DEVICE float widen(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return widen_word<T>(value.bits)[0];
  }
}

template <class T>
WEFT_DEVICE T narrow(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    T half;
    half.bits = static_cast<std::uint16_t>(narrow_word<T>({value, 0}));
    return half;
  }
}

WEFT_DEVICE float load_float(const void* data, Type type, Index index) {
  return visit_float(
      type, [&](auto tag) { return widen(static_cast<const decltype(tag)*>(data)[index]); });
}

/// The scale and bias of one row or one column.
struct alignas(8) Affine {
  float scale;
  float bias;
};

WEFT_DEVICE Affine load_affine(const Vector& scale, const Vector& bias, Index index) {
  const auto element = [&](const Vector& vector, float otherwise) {
    const bool present = vector.data != nullptr && index < vector.size;
    return present ? load_float(vector.data, vector.type, index * vector.stride) : otherwise;
  };
  return {element(scale, 1), element(bias, 0)};
}

WEFT_DEVICE Affine row_affine(const GemmJob& job, Index woven_row) {
  const Epilogue& epilogue = job.epilogue;
  return load_affine(epilogue.row_scale, epilogue.row_bias, job.schedule.weave.row_of(woven_row));
}

WEFT_DEVICE Affine column_affine(const Epilogue& epilogue, Index column) {
  return load_affine(epilogue.column_scale, epilogue.column_bias, column);
}

WEFT_DEVICE float finish(float sum, Affine row, Affine column) {
  return sum * row.scale * column.scale + row.bias + column.bias;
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

}  // namespace weft::device::inline WEFT_PLATFORM
