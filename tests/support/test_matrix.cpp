#include "tests/support/test_matrix.hpp"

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

void TestMatrix::set(const Values& values) {
  const Index origin = static_cast<std::byte*>(view_.data) - memory_.data();
  weft::visit(view_.type, [&]<class T>(T) {
    for (Index row = 0; row < view_.rows; ++row) {
      for (Index column = 0; column < view_.columns; ++column) {
        const Index index = row * view_.row_stride + column * view_.column_stride;
        memory_.set(origin + index * Index{sizeof(T)}, T(static_cast<float>(values(row, column))));
      }
    }
  });
}

void TestMatrix::fill(const Values& values) {
  set(values);
  memory_.upload();
}

testing::AssertionResult TestMatrix::holds(const Values& values, weft::Stream stream) {
  set(values);
  return memory_.matches(stream);
}

double round_to(weft::Type type, double value) {
  return weft::visit(
      type, [&]<class T>(T) -> double { return static_cast<float>(T(static_cast<float>(value))); });
}

}  // namespace test
