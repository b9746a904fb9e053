#include "collectives/kernels.hpp"

#include <map>
#include <mutex>

namespace weft {

Kernels kernels_for([[maybe_unused]] const DeviceInfo& device) {
#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
  if (device.backend != Backend::cpu) {
    static std::mutex mutex;
    static std::map<int, Kernels> loaded;
    const std::scoped_lock lock(mutex);
    if (!loaded.contains(device.index)) {
      loaded.emplace(device.index,
                     Kernels{load_gpu_plain_kernels(device), load_gpu_gemm_kernels(device)});
    }
    return loaded.at(device.index);
  }
#endif
  return {cpu_plain_kernels(), cpu_gemm_kernels()};
}

}  // namespace weft
