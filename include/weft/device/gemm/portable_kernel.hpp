#pragma once

#include "weft/device/gemm/fused.hpp"
#include "weft/device/gemm/portable_loop.hpp"

namespace weft::device::inline WEFT_PLATFORM {

using PortableTeam = BlockTeam<256>;

/// Its dynamic shared memory holds a store tile.
template <class Custom>
__global__ void __launch_bounds__(PortableTeam::lanes)
    portable_gemm_kernel(WEFT_GRID_CONSTANT GemmJob job, WEFT_GRID_CONSTANT Custom custom) {
  using Loop = PortableLoop<PortableTeam, Custom>;
  __shared__ typename Loop::Shared slabs;
  __shared__ FusedShared<PortableTeam> shared;
  extern __shared__ Pack outbox[];  // NOLINT
  Loop loop(PortableTeam{}, job, slabs, reinterpret_cast<std::byte*>(outbox), custom);
  run_fused(PortableTeam{}, {static_cast<int>(blockIdx.x)}, job, loop, shared);
}

}  // namespace weft::device::inline WEFT_PLATFORM
