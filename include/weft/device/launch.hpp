#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "weft/communicator.hpp"
#include "weft/device/launch_job.hpp"
#include "weft/device/user_kernel.hpp"

#ifdef WEFT_GPU_COMPILER
#include "weft/device/gpu_launch.hpp"
#else
#include "weft/device/cpu_launch.hpp"
#endif

// Launches a user's kernel on the back end that this file is compiled for. A kernel is a trivially
// copyable struct, whose members are its arguments:
//
//   struct Kernel {
//     WEFT_DEVICE void operator()(const Block& block) const;
//   };
//
// It may take another kind of block (see group.hpp), and after it a reference to a struct of its
// own, which the block's lanes then share. That is not initialised.

namespace weft::device::inline WEFT_PLATFORM {

#ifdef WEFT_GPU_COMPILER

template <class Kernel>
__global__ void __launch_bounds__(BlockFor<Kernel>::lanes, 1)
    user_kernel(WEFT_GRID_CONSTANT LaunchJob job, WEFT_GRID_CONSTANT Kernel kernel) {
  extern __shared__ Pack user_memory[];  // NOLINT
  run_user_kernel(kernel, job, static_cast<int>(blockIdx.x),
                  *reinterpret_cast<BlockMemory<Kernel>*>(user_memory));
}

/// A grid has no more blocks than its rank has SMs, so it is resident if one block fits an SM. The
/// launch bounds see to the registers.
template <class Kernel>
void load_user_kernel(std::string_view name, const DeviceInfo& gpu) {
  constexpr int lanes = BlockFor<Kernel>::lanes;
  static_assert(lanes % crew_lanes == 0 && lanes <= 2 * WholeTeam::lanes);
  static_assert(alignof(BlockMemory<Kernel>) <= alignof(Pack));
  const std::size_t bytes =
      sizeof(BlockMemory<Kernel>) + load_kernel(user_kernel<Kernel>).sharedSizeBytes;
  if (bytes > static_cast<std::size_t>(gpu.team_memory_bytes)) {
    throw Error(ErrorCode::unsupported, std::string(name) + " needs " + std::to_string(bytes) +
                                            " bytes of shared memory, but a block may have " +
                                            std::to_string(gpu.team_memory_bytes));
  }
  allow_shared_memory(user_kernel<Kernel>, static_cast<int>(bytes));
}

template <class Kernel>
void start_user_kernel(const Kernel& kernel, const LaunchJob& job, Stream stream) {
  launch_kernel(user_kernel<Kernel>, job,
                {job.all_blocks(), BlockFor<Kernel>::lanes, sizeof(BlockMemory<Kernel>)}, stream,
                kernel);
}

#else

template <class Kernel>
void load_user_kernel(std::string_view /*name*/, const DeviceInfo& /*device*/) {}

template <class Kernel>
void start_user_kernel(const Kernel& kernel, const LaunchJob& job, Stream /*stream*/) {
  launch_on_cpu<Vectors::baseline>(job.all_blocks(), [&](int index) {
    const auto memory = std::make_unique_for_overwrite<BlockMemory<Kernel> >();
    run_user_kernel(kernel, job, index, *memory);
  });
}

#endif

template <class Kernel>
const detail::UserCode& code_of() {
  static_assert(std::is_trivially_copyable_v<Kernel>);
  static const detail::UserCode code{detail::name_of(typeid(Kernel)), this_backend,
                                     load_user_kernel<Kernel>};
  return code;
}

/// The most blocks that are sure to be resident together, and the same on all ranks.
using detail::resident_blocks;

/// Does now what a kernel's first launch would. A GPU may load code only once its running kernels
/// have ended, so ranks that share a process must call this while none waits for another.
template <class Kernel>
void prepare(const Communicator& comm) {
  detail::load_code(code_of<Kernel>(), comm);
}

/// Runs a kernel on every rank, by default on all the resident_blocks. It is a collective call like
/// any other: ordered with them, capturable, and on the CPU finished when it returns.
template <class Kernel>
void launch(const Kernel& kernel, Communicator& comm, Stream stream = {},
            std::optional<int> blocks = {}) {
  detail::launch_code(code_of<Kernel>(), BlockFor<Kernel>::reach, blocks, comm, stream,
                      [&](const LaunchJob& job) { start_user_kernel(kernel, job, stream); });
}

}  // namespace weft::device::inline WEFT_PLATFORM
