#pragma once

#include <cstddef>
#include <span>

#ifndef WEFT_WITH_HIP
#include <cudaTypedefs.h>
#endif

#include "weft/device/vendor.hpp"
#include "weft/devices.hpp"

// Where the CUDA and HIP runtimes differ by more than their prefix.

namespace weft::vendor {

#ifdef WEFT_WITH_HIP

using Properties = hipDeviceProp_t;

/// Exists once the kernel driver has found a GPU.
inline constexpr const char* driver_file = "/dev/kfd";

/// Fine-grained, or a running kernel would not see its peers' stores.
inline Result allocate_for_peers(void** memory, std::size_t bytes) {
  return hipExtMallocWithFlags(memory, bytes, hipDeviceMallocFinegrained);
}

inline Result allocate_pinned(void** memory, std::size_t bytes) {
  return hipHostMalloc(memory, bytes, hipHostMallocMapped | hipHostMallocCoherent);
}

inline Result free_pinned(void* memory) { return hipHostFree(memory); }

inline void describe(const Properties& properties, DeviceInfo& info) {
  info.uuid = info.pci_address;
  info.team_memory_bytes = static_cast<int>(properties.sharedMemPerBlock);
}

inline const char* objection_to(const void* pointer, int device) {
  hipPointerAttribute_t attributes{};
  if (hipPointerGetAttributes(&attributes, pointer) != hipSuccess ||
      attributes.devicePointer == nullptr) {
    static_cast<void>(hipGetLastError());
    return "is host memory";
  }
  const bool elsewhere = attributes.hostPointer == nullptr && attributes.device != device;
  return elsewhere ? "is on another GPU" : nullptr;
}

/// The allocation around a pointer, if peers' kernels could work in it; else empty.
inline std::span<std::byte> allocation_around(void* pointer) {
  hipPointerAttribute_t attributes{};
  check(hipPointerGetAttributes(&attributes, pointer), "inspecting a pointer");
  const bool fine_grained = (attributes.allocationFlags & hipDeviceMallocFinegrained) != 0;
  if (!fine_grained || attributes.isManaged != 0 || attributes.hostPointer != nullptr) return {};
  hipDeviceptr_t start = nullptr;
  std::size_t bytes = 0;
  check(hipMemGetAddressRange(&start, &bytes, pointer), "inspecting an allocation");
  return {static_cast<std::byte*>(start), bytes};
}

/// HIP does not say.
inline bool orders_rdma_writes(int /*device*/) { return false; }

inline bool is_default(StreamHandle stream) {
#ifdef hipStreamLegacy
  if (stream == hipStreamLegacy) return true;
#endif
  return stream == nullptr;
}

#else

using Properties = cudaDeviceProp;

inline constexpr const char* driver_file = "/dev/nvidiactl";

inline Result allocate_for_peers(void** memory, std::size_t bytes) {
  return cudaMalloc(memory, bytes);
}

inline Result allocate_pinned(void** memory, std::size_t bytes) {
  return cudaHostAlloc(memory, bytes, cudaHostAllocMapped);
}

inline Result free_pinned(void* memory) { return cudaFreeHost(memory); }

inline void describe(const Properties& properties, DeviceInfo& info) {
  for (const char byte : properties.uuid.bytes) {
    for (const int shift : {4, 0}) info.uuid += "0123456789abcdef"[(byte >> shift) & 15];
  }
  info.team_memory_bytes = static_cast<int>(properties.sharedMemPerBlockOptin);
  int under_mps = 0;
  check(cudaDeviceGetAttribute(&under_mps, cudaDevAttrMpsEnabled, info.index), "asking for MPS");
  info.time_sliced = under_mps == 0;
}

inline const char* objection_to(const void* pointer, int device) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "inspecting a pointer");
  if (attributes.type == cudaMemoryTypeUnregistered) return "is host memory";
  const bool elsewhere = attributes.type == cudaMemoryTypeDevice && attributes.device != device;
  return elsewhere ? "is on another GPU" : nullptr;
}

inline std::span<std::byte> allocation_around(void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "inspecting a pointer");
  if (attributes.type != cudaMemoryTypeDevice) return {};
  void* function = nullptr;
  check(
      cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, cudaEnableDefault),
      "looking into the driver");
  const auto range_of = reinterpret_cast<PFN_cuMemGetAddressRange_v3020>(function);
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  // The driver needs a current context, which a new thread may not have yet.
  check(cudaSetDevice(attributes.device), "choosing the GPU");
  if (range_of == nullptr || range_of(&start, &bytes, address) != CUDA_SUCCESS) return {};
  return {static_cast<std::byte*>(pointer) - (address - start), bytes};
}

inline bool orders_rdma_writes(int device) {
  int scope = 0;
  check(cudaDeviceGetAttribute(&scope, cudaDevAttrGPUDirectRDMAWritesOrdering, device),
        "inspecting the GPU");
  return scope >= cudaGPUDirectRDMAWritesOrderingOwner;
}

inline bool is_default(StreamHandle stream) {
  return stream == nullptr || stream == cudaStreamLegacy;
}

#endif

}  // namespace weft::vendor
