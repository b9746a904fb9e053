#pragma once

#include <cstddef>
#include <cstdint>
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

WEFT_DEVICE Affine row_affine(const Epilogue& epilogue, Index row) {
  return load_affine(epilogue.row_scale, epilogue.row_bias, row);
}

WEFT_DEVICE Affine column_affine(const Epilogue& epilogue, Index column) {
  return load_affine(epilogue.column_scale, epilogue.column_bias, column);
}

WEFT_DEVICE float finish(float sum, Affine row, Affine column) {
  return sum * row.scale * column.scale + row.bias + column.bias;
}

}  // namespace weft::device::inline WEFT_PLATFORM
