#pragma once

#include <array>

#include "weft/device/grid.hpp"
#include "weft/device/vendor.hpp"
#include "weft/devices.hpp"
#include "weft/stream.hpp"

namespace weft::device {

/// Loads a kernel onto the current GPU.
template <class... Parameters>
WEFT_GPU(FuncAttributes)
load_kernel(void (*kernel)(Parameters...)) {
  WEFT_GPU(FuncAttributes) attributes{};
  vendor::check(WEFT_GPU(FuncGetAttributes)(&attributes, reinterpret_cast<const void*>(kernel)),
                "loading kernels, which must be built for this GPU's architecture");
  return attributes;
}

/// Loads a kernel, and lets it have this much shared memory in all.
template <class... Parameters>
void allow_shared_memory(void (*kernel)(Parameters...), int bytes) {
  const auto fixed = static_cast<int>(load_kernel(kernel).sharedSizeBytes);
  vendor::check(
      WEFT_GPU(FuncSetAttribute)(reinterpret_cast<const void*>(kernel),
                                 WEFT_GPU(FuncAttributeMaxDynamicSharedMemorySize), bytes - fixed),
      "loading kernels");
}

template <class Job, class... More>
void launch_kernel(void (*kernel)(Job, More...), const Job& job, const Grid& grid, Stream stream,
                   const More&... more) {
  std::array<void*, 1 + sizeof...(More)> arguments{const_cast<Job*>(&job),
                                                   const_cast<More*>(&more)...};
  const auto* function = reinterpret_cast<const void*>(kernel);
#ifndef WEFT_WITH_HIP
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (grid.overlaps) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster > 0) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  }
  const cudaLaunchConfig_t config{.gridDim = grid.teams,
                                  .blockDim = grid.lanes,
                                  .dynamicSmemBytes = static_cast<std::size_t>(grid.shared_bytes),
                                  .stream = stream.as<cudaStream_t>(),
                                  .attrs = attributes.data(),
                                  .numAttrs = count};
  vendor::check(cudaLaunchKernelExC(&config, function, arguments.data()), "launching a kernel");
#else
  vendor::check(hipLaunchKernel(function, dim3(grid.teams), dim3(grid.lanes), arguments.data(),
                                grid.shared_bytes, stream.as<hipStream_t>()),
                "launching a kernel");
#endif
}

}  // namespace weft::device
