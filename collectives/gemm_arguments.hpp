#pragma once

#include "collectives/arguments.hpp"
#include "weft/device/exchange_job.hpp"
#include "weft/gemm.hpp"

namespace weft {

/// Checks a matrix of floats that is read.
void check_input(std::string_view name, const ConstMatrix& matrix, const Arguments& check);

/// A matrix as this rank's kernels write it.
device::Output output_of(const Matrix& matrix);

/// Checks one that is written, and returns it as kernels see it, its peers' too.
device::Output check_output(std::string_view name, const Matrix& matrix, const Arguments& check);

/// Checks a product's matrices and settings, but not how their shapes fit together.
device::Output check_gemm(const Gemm& gemm, const Arguments& check);

/// Checks `b` and the vectors against the A that is multiplied, and returns the shape of c.
Shape check_product(const Gemm& gemm, Shape a, const Arguments& check);

void require_out(const Gemm& gemm, Shape product, const Arguments& check);

/// `out` has been checked, and is called `name`.
void check_norm(const RmsNorm& norm, std::string_view name, const Matrix& out,
                const Arguments& check);

}  // namespace weft
