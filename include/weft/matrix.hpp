#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/shape.hpp"
#include "weft/types.hpp"

namespace weft {

/// A view of a matrix; it owns nothing. Strides count elements.
template <class Void>
struct BasicMatrix {
  Void* data = nullptr;
  Type type = Type::fp32;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 1;

  [[nodiscard]] constexpr Shape shape() const { return {rows, columns}; }

  [[nodiscard]] constexpr BasicMatrix transposed() const {
    return {data, type, columns, rows, column_stride, row_stride};
  }

  [[nodiscard]] BasicMatrix part(const Rect& rect) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    const Index first = rect.row * row_stride + rect.column * column_stride;
    Byte* start = static_cast<Byte*>(data) + first * size_of(type);
    return {start, type, rect.rows, rect.columns, row_stride, column_stride};
  }

  template <std::same_as<const void> ConstVoid>
  constexpr operator BasicMatrix<ConstVoid>() const {
    return {data, type, rows, columns, row_stride, column_stride};
  }
};

using Matrix = BasicMatrix<void>;
using ConstMatrix = BasicMatrix<const void>;

template <Element T>
using MatrixOf = std::conditional_t<std::is_const_v<T>, ConstMatrix, Matrix>;

template <Element T>
constexpr MatrixOf<T> matrix(T* data, Index rows, Index columns, Index row_stride,
                             Index column_stride = 1) {
  return {data, type_of<T>, rows, columns, row_stride, column_stride};
}

/// A dense row-major matrix. A column-major one is `matrix(data, columns, rows).transposed()`.
template <Element T>
constexpr MatrixOf<T> matrix(T* data, Index rows, Index columns) {
  return matrix(data, rows, columns, columns);
}

/// A read-only view of a vector. The default is "absent"; a stride of 0 repeats one value.
struct Vector {
  const void* data = nullptr;
  Type type = Type::fp32;
  Index size = 0;
  Index stride = 1;
};

template <Element T>
constexpr Vector vector(const T* data, Index size, Index stride = 1) {
  return {data, type_of<T>, size, stride};
}

}  // namespace weft
