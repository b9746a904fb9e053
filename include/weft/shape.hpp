#pragma once

#include <algorithm>
#include <cstdint>

namespace weft {

using Index = std::int64_t;

enum class Axis { rows, columns };

constexpr Axis other(Axis axis) { return axis == Axis::rows ? Axis::columns : Axis::rows; }

template <class T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Shape {
  Index rows = 0;
  Index columns = 0;

  [[nodiscard]] constexpr Index along(Axis axis) const {
    return axis == Axis::rows ? rows : columns;
  }
  [[nodiscard]] constexpr Index elements() const { return rows * columns; }
  [[nodiscard]] constexpr bool empty() const { return rows <= 0 || columns <= 0; }
  [[nodiscard]] constexpr bool contains(Index row, Index column) const {
    return row >= 0 && row < rows && column >= 0 && column < columns;
  }
  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

/// Of an element of a matrix.
struct Coordinates {
  Index row = 0;
  Index column = 0;

  [[nodiscard]] constexpr Coordinates moved(Index down, Index right) const {
    return {row + down, column + right};
  }
};

/// A part of a matrix: its first row and column, and its extents.
struct Rect {
  Index row;
  Index column;
  Index rows;
  Index columns;

  [[nodiscard]] constexpr Shape shape() const { return {rows, columns}; }
  [[nodiscard]] constexpr bool empty() const { return shape().empty(); }
  [[nodiscard]] constexpr Rect moved(Index down, Index right) const {
    return {row + down, column + right, rows, columns};
  }
  friend constexpr bool operator==(const Rect&, const Rect&) = default;
};

constexpr Rect all_of(Shape shape) { return {0, 0, shape.rows, shape.columns}; }

constexpr Rect intersect(const Rect& a, const Rect& b) {
  const Index row = std::max(a.row, b.row);
  const Index column = std::max(a.column, b.column);
  const Index row_end = std::min(a.row + a.rows, b.row + b.rows);
  const Index column_end = std::min(a.column + a.columns, b.column + b.columns);
  return {row, column, std::max(row_end, row) - row, std::max(column_end, column) - column};
}

/// A run of indices.
struct Range {
  Index first;
  Index count;
};

/// A rank's share of `extent` indices: ceil(extent / ranks) each, until they run out.
constexpr Range shard(Index extent, int rank, int ranks) {
  const auto each = ceil_div<Index>(extent, ranks);
  const Index first = std::min(each * rank, extent);
  return {first, std::min(each, extent - first)};
}

/// A rank's share of a matrix that is divided along `axis`.
constexpr Rect shard(Shape whole, Axis axis, int rank, int ranks) {
  const Range range = shard(whole.along(axis), rank, ranks);
  return axis == Axis::rows ? Rect{range.first, 0, range.count, whole.columns}
                            : Rect{0, range.first, whole.rows, range.count};
}

}  // namespace weft
