#pragma once

#include "collectives/arguments.hpp"
#include "weft/device/exchange_job.hpp"
#include "weft/gemm.hpp"

namespace weft {

/// Checks all of a product's arguments but the shape of `out`, which depends on the operation.
/// Returns the output as kernels see it.
device::Output check_gemm(const Gemm& gemm, const Arguments& check);

}  // namespace weft
