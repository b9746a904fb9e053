#include "tests/support/test_matrix.hpp"

#include <cmath>

namespace test {

namespace {

weft::Matrix line_major(weft::Shape shape, weft::Type type, const Layout& layout) {
  if (layout.column_major) std::swap(shape.rows, shape.columns);
  const Index stride =
      weft::round_up(shape.columns * layout.step, layout.line_multiple) + layout.padding;
  return {nullptr, type, shape.rows, shape.columns, stride, layout.step};
}

}  // namespace

TestMatrix::TestMatrix(weft::Communicator& comm, weft::Shape shape, weft::Type type, Home home,
                       const Layout& layout)
    : view_(line_major(shape, type, layout)),
      memory_(comm, view_.rows * view_.row_stride * size_of(type), home,
              layout.shift * size_of(type)) {
  view_.data = memory_.data();
  if (layout.reversed && view_.rows > 0) {
    view_.data = view_.part({view_.rows - 1, 0, 1, 1}).data;
    view_.row_stride = -view_.row_stride;
  }
  if (layout.column_major) view_ = view_.transposed();
}

Index TestMatrix::byte_of(Index row, Index column) const {
  const Index origin = static_cast<std::byte*>(view_.data) - memory_.data();
  return origin + (row * view_.row_stride + column * view_.column_stride) * size_of(view_.type);
}

void TestMatrix::set(const Values& values) {
  weft::visit(view_.type, [&]<class T>(T) {
    for (Index row = 0; row < view_.rows; ++row) {
      for (Index column = 0; column < view_.columns; ++column) {
        memory_.set(byte_of(row, column), T(static_cast<float>(values(row, column))));
      }
    }
  });
}

Values TestMatrix::values(weft::Stream stream) const {
  return [this, bytes = memory_.download(stream)](Index row, Index column) {
    return weft::visit(view_.type, [&]<class T>(T value) -> double {
      std::memcpy(&value, &bytes.at(memory_.start() + byte_of(row, column)), sizeof(T));
      return static_cast<float>(value);
    });
  };
}

void TestMatrix::fill(const Values& values) {
  set(values);
  memory_.upload();
}

testing::AssertionResult TestMatrix::holds(const Values& values, weft::Stream stream) {
  set(values);
  return memory_.matches(stream);
}

testing::AssertionResult TestMatrix::holds_nearly(const Values& expected, weft::Stream stream) {
  const double half_rounding = view_.type == weft::Type::bf16 ? 0x1p-8 : 0x1p-11;
  const double rounding = view_.type == weft::Type::fp32 ? 0 : half_rounding;
  const Values got = values(stream);
  return holds(
      [&](Index row, Index column) {
        const double exact = expected(row, column);
        const double tolerance = (rounding + 1e-5) * std::abs(exact) + 2e-6;
        return std::abs(got(row, column) - exact) <= tolerance ? got(row, column) : exact;
      },
      stream);
}

double round_to(weft::Type type, double value) {
  return weft::visit(
      type, [&]<class T>(T) -> double { return static_cast<float>(T(static_cast<float>(value))); });
}

}  // namespace test
