#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>

#define WEFT_PLATFORM hip
#define WEFT_GRID_CONSTANT const

#include "weft/device/platform/gpu.hpp"

#include "weft/device/platform/hip_atomics.hpp"
#include "weft/device/platform/software_floats.hpp"

namespace weft::device::inline hip {

inline constexpr Backend this_backend = Backend::hip;
inline constexpr int crew_lanes = 64;
/// A wave for each SIMD, which may then have all its registers.
using WholeTeam = BlockTeam<256>;

WEFT_DEVICE void store_pack(std::byte* address, const Pack& pack) {
  *reinterpret_cast<Pack*>(address) = pack;
}

WEFT_DEVICE Pack load_streaming(const std::byte* address) { return load_pack(address); }
WEFT_DEVICE void store_streaming(std::byte* address, const Pack& pack) {
  store_pack(address, pack);
}

WEFT_DEVICE bool is_global(const void* /*address*/) { return true; }

/// The barrier alone does not order memory accesses, even for the compiler.
WEFT_DEVICE void sync_crew() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

WEFT_DEVICE bool any_in_crew(bool vote) { return __any(vote ? 1 : 0) != 0; }
WEFT_DEVICE std::uint32_t shuffle_in_crew(std::uint32_t word, int lane) {
  return __builtin_amdgcn_ds_bpermute(4 * lane, static_cast<int>(word));
}

WEFT_DEVICE void await_previous_kernel() {}

WEFT_DEVICE void relax(std::uint32_t /*spins*/) { __builtin_amdgcn_s_sleep(1); }

}  // namespace weft::device::inline hip

#include "weft/device/platform/builtin_atomics.hpp"
#include "weft/device/platform/gpu_parts.hpp"
#include "weft/device/platform/gpu_warps.hpp"
