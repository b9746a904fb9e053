#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "weft/communicator.hpp"

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
#define WITH_GPU
#include "weft/device/vendor.hpp"
#endif

// What the benchmark asks of the GPU runtime and Weft's API does not offer.

namespace bench {

inline bool on_gpu(const weft::Communicator& comm) {
  return comm.device().backend != weft::Backend::cpu;
}

#ifdef WITH_GPU

/// Of the whole GPU, whichever processes use it.
inline std::int64_t free_gpu_bytes(const weft::Communicator& comm) {
  std::size_t free = 0;
  std::size_t total = 0;
  if (on_gpu(comm)) weft::vendor::check(WEFT_GPU(MemGetInfo)(&free, &total), "measuring memory");
  return static_cast<std::int64_t>(free);
}

/// Makes copies to and from `memory` fast, while the result lives.
inline std::shared_ptr<void> pin(const weft::Communicator& comm, std::span<std::byte> memory) {
  if (!on_gpu(comm)) return {};
  weft::vendor::check(WEFT_GPU(HostRegister)(memory.data(), memory.size(), 0), "pinning memory");
  return {memory.data(), WEFT_GPU(HostUnregister)};
}

#else

inline std::int64_t free_gpu_bytes(const weft::Communicator&) { return 0; }
inline std::shared_ptr<void> pin(const weft::Communicator&, std::span<std::byte>) { return {}; }

#endif

}  // namespace bench
