#include <tuple>

#include "nccl/runtime.hpp"
#include "weft/device/vendor.hpp"

namespace weft::nccl {

int current_gpu() {
  int index = 0;
  vendor::check(WEFT_GPU(GetDevice)(&index), "asking for the current GPU");
  return index;
}

void work_on_gpu(int index) {
  // A new thread is on GPU 0, and going back there after each call would make a context on it.
  std::ignore = WEFT_GPU(SetDevice)(index);
#ifdef WEFT_WITH_CUDA
  // Allocating and freeing here must not spoil a graph that the program is capturing.
  auto mode = cudaStreamCaptureModeRelaxed;
  std::ignore = cudaThreadExchangeStreamCaptureMode(&mode);
#endif
}

Memory allocate_on_gpu(std::size_t bytes) {
  void* start = nullptr;
#ifdef WEFT_WITH_HIP
  const vendor::Result result = hipExtMallocWithFlags(&start, bytes, hipDeviceMallocFinegrained);
#else
  const vendor::Result result = cudaMalloc(&start, bytes);
#endif
  vendor::check(result, "allocating device memory");
  return {static_cast<std::byte*>(start),
          [](std::byte* memory) { std::ignore = WEFT_GPU(Free)(memory); }};
}

}  // namespace weft::nccl
