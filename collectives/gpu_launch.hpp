#pragma once

#include <array>

#include "weft/device/vendor.hpp"
#include "weft/devices.hpp"
#include "weft/shape.hpp"
#include "weft/stream.hpp"

namespace weft {

/// Loads a kernel onto the current GPU.
template <class Job>
WEFT_GPU(FuncAttributes)
load_kernel(void (*kernel)(Job)) {
  WEFT_GPU(FuncAttributes) attributes{};
  vendor::check(WEFT_GPU(FuncGetAttributes)(&attributes, reinterpret_cast<const void*>(kernel)),
                "loading kernels, which must be built for this GPU's architecture");
  return attributes;
}

/// Loads a kernel, and lets it have this much shared memory in all.
template <class Job>
void allow_shared_memory(void (*kernel)(Job), int bytes) {
  const auto fixed = static_cast<int>(load_kernel(kernel).sharedSizeBytes);
  vendor::check(
      WEFT_GPU(FuncSetAttribute)(reinterpret_cast<const void*>(kernel),
                                 WEFT_GPU(FuncAttributeMaxDynamicSharedMemorySize), bytes - fixed),
      "loading kernels");
}

struct Grid {
  int teams;
  int lanes;
  Index shared_bytes = 0;
  /// May start while the previous kernel ends, and so must begin with await_previous_kernel.
  bool overlaps = false;
  int cluster = 0;  ///< Its blocks, on Hopper; 0 for none.
};

template <class Job>
void launch_kernel(void (*kernel)(Job), const Job& job, const Grid& grid, Stream stream) {
  void* argument = const_cast<Job*>(&job);
  const auto* function = reinterpret_cast<const void*>(kernel);
#ifdef WEFT_WITH_CUDA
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
  vendor::check(cudaLaunchKernelExC(&config, function, &argument), "launching a kernel");
#else
  vendor::check(hipLaunchKernel(function, dim3(grid.teams), dim3(grid.lanes), &argument,
                                grid.shared_bytes, stream.as<hipStream_t>()),
                "launching a kernel");
#endif
}

}  // namespace weft
