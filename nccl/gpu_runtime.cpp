#include <memory>
#include <tuple>

#include "nccl/runtime.hpp"
#include "weft/device/vendor.hpp"

namespace weft::nccl {

namespace {

/// Lets the thread allocate, free and export without spoiling a capture. Returns its former mode.
auto set_capture_mode(WEFT_GPU(StreamCaptureMode) mode = WEFT_GPU(StreamCaptureModeRelaxed)) {
  std::ignore = WEFT_GPU(ThreadExchangeStreamCaptureMode)(&mode);
  return mode;
}

}  // namespace

int current_gpu() {
  int index = 0;
  vendor::check(WEFT_GPU(GetDevice)(&index), "asking for the current GPU");
  return index;
}

void work_on_gpu(int index) {
  // A new thread is on GPU 0, and going back there after each call would make a context on it.
  std::ignore = WEFT_GPU(SetDevice)(index);
  set_capture_mode();
}

void beside_capture(const std::function<void()>& action) {
  const std::shared_ptr<void> restore(
      nullptr, [mode = set_capture_mode()](void*) { set_capture_mode(mode); });
  action();
}

void await_gpu(int index) {
  const int previous = current_gpu();
  std::ignore = WEFT_GPU(SetDevice)(index);
  std::ignore = WEFT_GPU(DeviceSynchronize)();
  std::ignore = WEFT_GPU(SetDevice)(previous);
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
