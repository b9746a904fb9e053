#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>

#define WEFT_PLATFORM hip
#define WEFT_GRID_CONSTANT const

#include "weft/device/platform/gpu.hpp"

#include "weft/device/platform/builtin_atomics.hpp"
#include "weft/device/platform/software_floats.hpp"

namespace weft::device::inline hip {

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

WEFT_DEVICE void sync_crew() { __builtin_amdgcn_wave_barrier(); }

WEFT_DEVICE void await_previous_kernel() {}

WEFT_DEVICE void relax(std::uint32_t /*spins*/) { __builtin_amdgcn_s_sleep(1); }

}  // namespace weft::device::inline hip

#include "weft/device/platform/gpu_parts.hpp"
