#pragma once

#include <functional>

#include "tests/support/guarded.hpp"

namespace test {

using Values = std::function<double(Index row, Index column)>;

/// How a matrix lies in memory. A line is a row, or a column if `column_major`.
struct Layout {
  bool column_major = false;
  Index line_multiple = 1;  ///< The stride between lines is rounded up to this...
  Index padding = 0;        ///< ...and then this much more.
  Index step = 1;           ///< Between the elements of a line.
  bool reversed = false;    ///< The lines run backwards.
  Index shift = 0;          ///< Elements past an aligned address.
};

/// A guarded matrix. The gaps that its strides leave are guards too.
class TestMatrix {
 public:
  TestMatrix(weft::Communicator& comm, weft::Shape shape, weft::Type type, Home home = Home::local,
             const Layout& layout = {});

  [[nodiscard]] const weft::Matrix& view() const { return view_; }
  /// Of a matrix with one row.
  [[nodiscard]] weft::Vector vector() const {
    return {view_.data, view_.type, view_.columns, view_.column_stride};
  }

  void fill(const Values& values);
  [[nodiscard]] testing::AssertionResult holds(const Values& values, weft::Stream stream = {});
  /// Whether it still holds what it was last filled with, or else poison.
  [[nodiscard]] testing::AssertionResult is_untouched() const { return memory_.matches(); }
  /// To within the type's rounding, and a few roundings in fp32.
  [[nodiscard]] testing::AssertionResult holds_nearly(const Values& expected,
                                                      weft::Stream stream = {});
  /// What the device holds now.
  [[nodiscard]] Values values(weft::Stream stream = {}) const;

 private:
  [[nodiscard]] Index byte_of(Index row, Index column) const;
  void set(const Values& values);

  weft::Matrix view_;
  Guarded memory_;
};

/// The nearest value of a floating-point type.
double round_to(weft::Type type, double value);

}  // namespace test
