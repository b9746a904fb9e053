#pragma once

#include "weft/device/gemm/job.hpp"
#include "weft/stream.hpp"

namespace weft::hopper {

/// Loads the kernels onto the current device, which must be a Hopper.
void load_kernels();
/// Whether TMA can address both operands.
bool runs(const device::GemmJob& job);
void launch(const device::GemmJob& job, const CustomEpilogue& custom, Stream stream);

}  // namespace weft::hopper
