#pragma once

#include <array>
#include <optional>
#include <ostream>

#include "tests/support/test_matrix.hpp"

namespace test {

enum class Fusion { none, all_reduce, gather_rows, gather_columns, split_rows, split_columns };

inline constexpr std::array all_fusions{Fusion::none,        Fusion::all_reduce,
                                        Fusion::gather_rows, Fusion::gather_columns,
                                        Fusion::split_rows,  Fusion::split_columns};

/// A product of small integers, whose result is known to the bit. Layouts may differ by rank.
struct GemmCase {
  Fusion fusion = Fusion::none;
  weft::Shape whole{};
  Index k = 0;  ///< Divided among the ranks in an all-reduce.
  weft::Type operands = weft::Type::bf16;
  weft::Type result = weft::Type::bf16;
  Home home = Home::heap;
  Layout a{.line_multiple = 8};
  Layout b{.column_major = true, .line_multiple = 8};
  Layout out{};
  /// The types of the row scale, column scale, row bias and column bias that are present.
  std::array<std::optional<weft::Type>, 4> vectors{};
  Layout vector_layout{};
  weft::GemmTuning tuning{};
};

std::ostream& operator<<(std::ostream& out, const GemmCase& c);

weft::GemmPlan run(Fusion fusion, const weft::Gemm& gemm, weft::Communicator& comm,
                   weft::Stream stream = {});

/// Runs the case, and expects the output of a scalar reference.
weft::GemmPlan expect_exact(weft::Communicator& comm, const GemmCase& c);

/// The main loops of this device, fastest first.
std::vector<weft::MainLoop> main_loops();

}  // namespace test
