#pragma once

// The GPU runtime under one set of names: WEFT_GPU(Malloc) is cudaMalloc or hipMalloc. The build
// defines WEFT_WITH_CUDA or WEFT_WITH_HIP.

#include <cstddef>
#include <string>

#include "weft/error.hpp"
#include "weft/options.hpp"

#if defined(__HIP__) && !defined(WEFT_WITH_HIP)
#define WEFT_WITH_HIP
#endif

#ifdef WEFT_WITH_HIP
#include <hip/hip_runtime_api.h>
#define WEFT_GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#define WEFT_GPU(name) cuda##name
#endif

namespace weft::vendor {

using Result = WEFT_GPU(Error_t);
using StreamHandle = WEFT_GPU(Stream_t);

#ifdef WEFT_WITH_HIP
inline constexpr Backend backend = Backend::hip;
#else
inline constexpr Backend backend = Backend::cuda;
#endif

/// Throws if a runtime call failed, and then clears the runtime's own record of the failure.
inline void check(Result result, const char* doing) {
  if (result == WEFT_GPU(Success)) return;
  static_cast<void>(WEFT_GPU(GetLastError)());
  const bool full = result == WEFT_GPU(ErrorMemoryAllocation);
  throw Error(full ? ErrorCode::out_of_memory : ErrorCode::system,
              std::string(doing) + ": " + WEFT_GPU(GetErrorString)(result));
}

}  // namespace weft::vendor
