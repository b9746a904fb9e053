#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "weft/types.hpp"

namespace test {

/// A dense tile is reduced along each set of its dimensions, which a mask has a bit for. `results`
/// has three tiles for each mask: the reduction, where all reduced indices are 0; the input less
/// that; and first of all in the third, the reduction of the reduction along all dimensions.
template <class T, int... Extents>
struct ReductionJob {
  using Value = T;
  static constexpr std::array extents{Extents...};
  static constexpr int dimensions = sizeof...(Extents);
  static constexpr int elements = (Extents * ...);
  static constexpr int masks = 1 << dimensions;

  static constexpr weft::Op op_for(int mask) {
    return std::array<weft::Op, 3>{weft::Op::sum, weft::Op::max,
                                   weft::Op::min}[(mask + elements) % 3];
  }

  const T* in;
  T* results;

  /// By plain loops. What no kernel writes is zero.
  static std::vector<T> reference(const std::vector<T>& input) {
    std::vector<T> all(3 * masks * elements);
    for (int mask = 1; mask < masks; ++mask) {
      const auto take_in = [op = op_for(mask)](T& total, T term, bool is_first) {
        const T extreme = op == weft::Op::max ? std::max(total, term) : std::min(total, term);
        const T next = op == weft::Op::sum ? total + term : extreme;
        total = is_first ? term : next;
      };
      T* const reduced = &all[3 * mask * elements];
      for (int i = 0; i < elements; ++i) {
        take_in(reduced[projected(i, mask)], input[i], projected(i, mask) == i);
        take_in(reduced[2L * elements], input[i], i == 0);
      }
      for (int i = 0; i < elements; ++i)
        reduced[elements + i] = input[i] - reduced[projected(i, mask)];
    }
    return all;
  }

 private:
  static int projected(int element, int mask) {
    int kept = 0;
    for (int d = dimensions - 1, step = 1; d >= 0; step *= extents.at(d--)) {
      if ((mask >> d & 1) == 0) kept += element / step % extents.at(d) * step;
    }
    return kept;
  }
};

// Whole warps; less than one; ragged; one long row; and 3-D, the last in a layout of its own.
#define FOR_EACH_REDUCTION_JOB(action)          \
  action(ReductionJob<float, 64, 128>);         \
  action(ReductionJob<float, 5, 3>);            \
  action(ReductionJob<std::int32_t, 100, 37>);  \
  action(ReductionJob<double, 1, 1001>);        \
  action(ReductionJob<float, 4, 5, 40>);        \
  action(ReductionJob<std::int32_t, 17, 1, 2>); \
  action(ReductionJob<std::int64_t, 7, 20, 10>)

}  // namespace test
