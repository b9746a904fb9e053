#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

#include "bench/reference.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/world.hpp"

namespace test {

/// A case's whole problem, which every rank can work out by itself. If gated, B has the gates
/// first.
class GemmReference {
 public:
  GemmReference(const weft::Communicator& comm, const GemmCase& c, int call)
      : case_(c),
        call_(call),
        order_(comm),
        a_(draw(0, c.whole.rows)),
        b_(draw(1, (gated() ? 2 : 1) * c.whole.columns)) {}

  [[nodiscard]] double a(Index row, Index k) const { return a_[row * case_.k + k]; }
  [[nodiscard]] double b(Index k, Index column) const { return b_[column * case_.k + k]; }

  /// Scales are positive, so that no result is a negative zero. Those before an activation are
  /// small, so that results fall where it bends.
  [[nodiscard]] double vector(int which, int owner, Index index) const {
    const bool scale = which < 2;
    if (!case_.vectors.at(which)) return scale ? 1 : 0;
    const int value = small_integer(hash(call_, which, owner, index), scale ? 1 : 9);
    return (scale ? 1 + value / 2.0 : value) / (case_.activation == weft::Activation::none ? 1 : 8);
  }

  /// Of the custom epilogue. An activation's error must stay small beside the result.
  [[nodiscard]] double gate(int owner, Index row) const {
    return 3 + small_integer(hash(call_, 4, owner, row), 2);
  }
  [[nodiscard]] double expert_bias(int owner, Index column) const {
    return small_integer(hash(call_, 5, owner, column), 9) + (gated() ? 1000 : 0);
  }

  /// Of a rank that multiplies this much of K. In a reduction, partial products are rounded to the
  /// output's type, and then summed like any other.
  [[nodiscard]] double result(Index row, Index column, weft::Range k) const {
    if (!reduces(case_.fusion)) {
      const double up = gated() ? finished(row, case_.whole.columns + column, k, 0) : 1;
      return customised(activated(finished(row, column, k, 0)) * up, row, column, 0);
    }
    return weft::visit(case_.result, [&]<class T>(T) {
      const auto partial = [&](int owner) {
        const double exact = customised(
            finished(row, column, weft::shard(case_.k, owner, ranks()), owner), row, column, owner);
        return T(static_cast<bench::Wide<T>>(exact));
      };
      return static_cast<double>(
          static_cast<bench::Wide<T>>(order_.reduced<T>(weft::Op::sum, partial, partial)));
    });
  }

 private:
  [[nodiscard]] bool gated() const { return case_.activation == weft::Activation::swiglu; }

  [[nodiscard]] double finished(Index row, Index column, weft::Range k, int owner) const {
    const auto a = a_.begin() + row * case_.k + k.first;
    const double dot =
        std::inner_product(a, a + k.count, b_.begin() + column * case_.k + k.first, 0);
    const double bias = owner == 0 ? vector(2, 0, row) + vector(3, 0, column) : 0;
    return dot * vector(0, owner, row) * vector(1, owner, column) + bias;
  }

  [[nodiscard]] double customised(double x, Index row, Index column, int owner) const {
    if (!case_.custom) return x;
    return gate(owner, row) * (x + expert_bias(owner, column));
  }

  [[nodiscard]] double activated(double x) const {
    using enum weft::Activation;
    switch (case_.activation) {
      case none: return x;
      case gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
      case gelu_tanh:
        return x / 2 *
               (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
      default: return x / (1 + std::exp(-x));
    }
  }

  [[nodiscard]] std::vector<std::int16_t> draw(int operand, Index lines) const {
    std::vector<std::int16_t> values(lines * case_.k);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<std::int16_t>(small_integer(hash(call_, operand, i), 3));
    }
    return values;
  }

  const GemmCase& case_;
  int call_;
  bench::Order order_;
  std::vector<std::int16_t> a_, b_;
};

}  // namespace test
