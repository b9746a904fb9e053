#pragma once

#include <array>
#include <optional>
#include <ostream>

#include "tests/support/test_matrix.hpp"

namespace test {

/// The `a_` ones act on A before the product.
enum class Fusion {
  none,
  all_reduce,
  reduce_scatter,
  gather_rows,
  gather_columns,
  split_rows,
  split_columns,
  a_gather_rows,
  a_gather_columns,
  a_split_rows,
  a_split_columns,
  heads,
};

inline constexpr std::array supplied_fusions{Fusion::a_gather_rows, Fusion::a_gather_columns,
                                             Fusion::a_split_rows, Fusion::a_split_columns};

/// All that take any shape.
inline constexpr auto all_fusions = [] {
  std::array<Fusion, static_cast<int>(Fusion::heads)> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Fusion>(i);
  return all;
}();

constexpr bool reduces(Fusion fusion) {
  return fusion == Fusion::all_reduce || fusion == Fusion::reduce_scatter;
}

constexpr bool is_supplied(Fusion fusion) {
  return fusion >= supplied_fusions.front() && fusion <= supplied_fusions.back();
}

/// A product of small integers, whose result is known to the bit unless it has an activation.
/// Layouts may differ by rank.
struct GemmCase {
  struct Gathered {
    Home home = Home::heap;
    Layout layout{.line_multiple = 8};
    bool in_place = false;
  };

  Fusion fusion = Fusion::none;
  weft::Shape whole{};  ///< Of the result.
  Index k = 0;
  weft::Type operands = weft::Type::bf16;
  weft::Type result = weft::Type::bf16;
  Home home = Home::heap;
  Layout a{.line_multiple = 8};
  Layout b{.column_major = true, .line_multiple = 8};
  Layout out{};
  /// The types of the row scale, column scale, row bias and column bias that are present.
  std::array<std::optional<weft::Type>, 4> vectors{};
  Layout vector_layout{};
  weft::Activation activation = weft::Activation::none;
  bool accumulate = false;
  std::optional<Gathered> gathered{};  ///< Only supplied fusions look at it.
  weft::Heads heads{};
  weft::GemmTuning tuning{};
  bool custom = false;  ///< It has the epilogue of examples/device/expert.hpp.
};

std::ostream& operator<<(std::ostream& out, const GemmCase& c);

weft::GemmPlan run(Fusion fusion, const weft::Gemm& gemm, weft::Communicator& comm,
                   weft::Stream stream = {}, const weft::Matrix* gathered = nullptr);

/// A case's buffers. It may run several times, and among other calls.
class GemmCall {
 public:
  GemmCall(weft::Communicator& comm, const GemmCase& c);

  /// New inputs, for which `is_exact` then looks.
  void refill();
  weft::GemmPlan enqueue(weft::Stream stream = {});
  /// Compares with a scalar reference.
  [[nodiscard]] testing::AssertionResult is_exact(weft::Stream stream = {});

 private:
  /// This rank's parts of the whole problem.
  struct Parts {
    weft::Rect product;
    weft::Rect multiplied;  ///< Of A, like `held`.
    weft::Rect held;
    weft::Rect received;
  };

  static Parts parts_of(const GemmCase& c);
  [[nodiscard]] Index column_of_b(Index own) const;
  [[nodiscard]] Index column_of_result(Index own) const;
  [[nodiscard]] double old_output(Index row, Index column) const;

  weft::Communicator& comm_;
  GemmCase case_;
  Parts parts_;
  int call_ = 0;
  TestMatrix a_, b_, out_;
  std::optional<TestMatrix> gathered_;
  std::array<std::optional<TestMatrix>, 4> vectors_;
  std::optional<TestMatrix> gates_, expert_bias_;
  weft::GemmPlan plan_;
};

/// Runs the case once, with skew.
weft::GemmPlan expect_exact(weft::Communicator& comm, const GemmCase& c);

/// The main loops of this device, fastest first.
std::vector<weft::MainLoop> main_loops();

}  // namespace test
