#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/device/platform.hpp"
#include "weft/matrix.hpp"

// Elements in the type in which they are computed with, and their scales and biases.

namespace weft::device::inline WEFT_PLATFORM {

/// Calls `visitor(T{})` for one of the types that a product's results and vectors may have.
template <class Visitor>
WEFT_DEVICE decltype(auto) visit_float(Type type, const Visitor& visitor) {
  if (type == Type::bf16) return visitor(bf16{});
  if (type == Type::fp16) return visitor(fp16{});
  return visitor(float{});
}

/// Narrow floats are computed with in fp32.
template <class T>
using Widened = std::conditional_t<std::is_class_v<T>, float, std::remove_const_t<T>>;

template <class T>
WEFT_DEVICE Widened<T> widen(T value) {
  if constexpr (std::is_class_v<T>) {
    return widen_word<T>(value.bits)[0];
  } else {
    return value;
  }
}

template <class T>
WEFT_DEVICE T narrow(Widened<T> value) {
  if constexpr (std::is_class_v<T>) {
    T narrowed;
    narrowed.bits = static_cast<decltype(narrowed.bits)>(narrow_word<T>({value}));
    return narrowed;
  } else {
    return value;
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

WEFT_DEVICE float finish(float sum, Affine row, Affine column) {
  return sum * row.scale * column.scale + row.bias + column.bias;
}

}  // namespace weft::device::inline WEFT_PLATFORM
