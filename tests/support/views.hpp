#pragma once

#include <vector>

#include "tests/kernels/jobs.hpp"
#include "tests/support/test_matrix.hpp"
#include "tests/support/world.hpp"

// What the tests of the device API have in common.

namespace test {

/// Often dense and aligned; else with any strides and alignment.
inline Layout random_layout(Dice& dice) {
  if (dice.one_in(3)) return {.line_multiple = 16};
  return {.column_major = dice.one_in(4),
          .line_multiple = dice.pick({1, 16}),
          .padding = dice.pick({0, 0, 3, 16}),
          .step = dice.pick({1, 1, 1, 3}),
          .reversed = dice.one_in(5),
          .shift = dice.pick({0, 0, 1, 5})};
}

/// Round or not, and at times larger than any matrix.
inline weft::Shape random_tile(Dice& dice) {
  const auto extent = [&] {
    return dice.pick<Index>({16, 64, 128, 1 << 20, dice.between(7, 90), dice.between(7, 90)});
  };
  return {extent(), extent()};
}

/// Small integers that differ by call, rank and position.
inline Values numbers_of(int call, int owner, int limit = 100) {
  return
      [=](Index row, Index column) { return small_integer(hash(call, owner, row, column), limit); };
}

template <class T>
weft::Buffer<T> on_device(const std::vector<T>& values, weft::Communicator& comm) {
  weft::Buffer<T> buffer = comm.allocate<T>(values.size());
  weft::copy(values.data(), buffer.data(), values.size(), comm);
  comm.synchronize();
  return buffer;
}

template <class T>
std::vector<T> on_host(const weft::Buffer<T>& buffer, const weft::Communicator& comm) {
  std::vector<T> values(buffer.size());
  comm.synchronize();
  weft::copy(buffer.data(), values.data(), values.size(), comm);
  comm.synchronize();
  return values;
}

template <class T>
View<T> view_of(const TestMatrix& matrix) {
  const weft::Matrix& own = matrix.view();
  return {static_cast<T*>(own.data), own.rows, own.columns, own.row_stride, own.column_stride};
}

template <class T>
SymmetricView<T> symmetric_view_of(const TestMatrix& matrix, const weft::Communicator& comm) {
  const View<T> own = view_of<T>(matrix);
  return view(weft::device::symmetric(own.data, comm), own.rows, own.columns, own.row_stride,
              own.column_stride);
}

inline bool maps_all() { return on_one_host() && (ranks() == 1 || !through_host()); }

}  // namespace test

#define NEEDS_DIRECT_PATHS() \
  if (!test::maps_all()) GTEST_SKIP() << "needs ranks that map each other's memory"
