#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "src/device.hpp"
#include "src/gpu_dialect.hpp"

namespace weft {

namespace {

using vendor::check;
using vendor::StreamHandle;

std::atomic<int> first_opened = -1;

int switch_device(int index) noexcept {
  int previous = index;
  std::ignore = WEFT_GPU(GetDevice)(&previous);
  if (previous != index) std::ignore = WEFT_GPU(SetDevice)(index);
  return previous;
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(DeviceInfo info) : info_(std::move(info)) {
    check(WEFT_GPU(SetDevice)(info_.index), "starting the GPU");
    own_stream_ = create_stream();
    for (auto* event : {&last_.event, &handover_}) {
      check(WEFT_GPU(EventCreateWithFlags)(event, WEFT_GPU(EventDisableTiming)),
            "creating an event");
    }
  }
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override {
    for (auto* event : {last_.event, handover_}) std::ignore = WEFT_GPU(EventDestroy)(event);
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  Memory allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(WEFT_GPU(Malloc)(&memory, bytes), "allocating device memory");
    return own(memory, WEFT_GPU(Free));
  }

  SharedMemory allocate_shared(std::size_t bytes) override {
    void* start = nullptr;
    check(vendor::allocate_for_peers(&start, bytes), "allocating device memory");
    Memory memory = own(start, WEFT_GPU(Free));
    check(WEFT_GPU(MemsetAsync)(start, 0, bytes, native(own_stream_)), "clearing device memory");
    synchronize(own_stream_);
    WEFT_GPU(IpcMemHandle_t) handle{};
    check(WEFT_GPU(IpcGetMemHandle)(&handle, start), "exporting device memory");
    return {std::move(memory), std::bit_cast<IpcHandle>(handle), {}};
  }

  Memory map(const IpcHandle& handle, const Descriptor& /*file*/, std::size_t /*bytes*/) override {
    void* memory = nullptr;
    check(WEFT_GPU(IpcOpenMemHandle)(&memory, std::bit_cast<WEFT_GPU(IpcMemHandle_t)>(handle),
                                     WEFT_GPU(IpcMemLazyEnablePeerAccess)),
          "mapping a peer's memory, for which the GPUs need peer access");
    return own(memory, WEFT_GPU(IpcCloseMemHandle));
  }

  Memory allocate_host_visible(std::size_t bytes) override {
    void* memory = nullptr;
    check(vendor::allocate_pinned(&memory, bytes), "allocating pinned memory");
    std::memset(memory, 0, bytes);
    return own(memory, vendor::free_pinned);
  }

  [[nodiscard]] const char* objection_to(const void* pointer) const override {
    return vendor::objection_to(pointer, info_.index);
  }

  void copy(const void* from, void* to, std::size_t bytes, Stream stream) override {
    check(WEFT_GPU(MemcpyAsync)(to, from, bytes, WEFT_GPU(MemcpyDefault), native(stream)), "copy");
  }

  void upload(const void* from, void* to, std::size_t bytes) override {
    copy(from, to, bytes, own_stream_);
    synchronize(own_stream_);
  }

  OwnedStream create_stream() override {
    StreamHandle stream = nullptr;
    check(WEFT_GPU(StreamCreateWithFlags)(&stream, WEFT_GPU(StreamNonBlocking)),
          "creating a stream");
    const auto destroy = [](StreamHandle made) { std::ignore = WEFT_GPU(StreamDestroy)(made); };
    return {stream, std::shared_ptr<void>(stream, destroy)};
  }

  void synchronize(Stream stream) override {
    check(WEFT_GPU(StreamSynchronize)(native(stream)), "waiting for a stream");
  }

  void drain() override { check(WEFT_GPU(DeviceSynchronize)(), "waiting for the GPU"); }

  void follow(Stream earlier, Stream later) override {
    check(WEFT_GPU(EventRecord)(handover_, native(earlier)), "recording an event");
    check(WEFT_GPU(StreamWaitEvent)(native(later), handover_, 0), "ordering two streams");
  }

  // An event cannot lead into a capture or out of it, so a graph's launch is the caller's to order.
  void before_collective(Stream stream) override {
    capture_ = capture_of(stream);
    if (last_.recorded && last_.stream != stream && last_.capture == capture_) {
      check(WEFT_GPU(StreamWaitEvent)(native(stream), last_.event, 0), "ordering two streams");
    }
  }

  void after_collective(Stream stream) override {
    check(WEFT_GPU(EventRecord)(last_.event, native(stream)), "recording an event");
    last_ = {last_.event, true, stream, capture_};
  }

 private:
  using CaptureId = unsigned long long;

  struct LastLaunch {
    WEFT_GPU(Event_t) event = nullptr;
    bool recorded = false;
    Stream stream;
    CaptureId capture = 0;
  };

  static StreamHandle native(Stream stream) { return stream.as<StreamHandle>(); }

  /// Zero outside a capture.
  static CaptureId capture_of(Stream stream) {
    auto status = WEFT_GPU(StreamCaptureStatusNone);
    CaptureId id = 0;
    check(WEFT_GPU(StreamGetCaptureInfo)(native(stream), &status, &id), "inspecting the stream");
    return status == WEFT_GPU(StreamCaptureStatusActive) ? id + 1 : 0;
  }

  [[nodiscard]] Memory own(void* memory, vendor::Result (*release)(void*)) const {
    return {static_cast<std::byte*>(memory), [release, index = info_.index](std::byte* start) {
              const int previous = switch_device(index);
              std::ignore = release(start);
              switch_device(previous);
            }};
  }

  [[nodiscard]] int make_current(int index) const noexcept override { return switch_device(index); }

  DeviceInfo info_;
  OwnedStream own_stream_;
  WEFT_GPU(Event_t) handover_ = nullptr;
  LastLaunch last_;
  CaptureId capture_ = 0;
};

DeviceInfo gpu_info(int index) {
  vendor::Properties properties{};
  check(WEFT_GPU(GetDeviceProperties)(&properties, index), "inspecting the GPU");
  std::array<char, 32> address{};
  check(WEFT_GPU(DeviceGetPCIBusId)(address.data(), address.size(), index), "inspecting the GPU");
  DeviceInfo info;
  info.backend = vendor::backend;
  info.index = index;
  info.name = properties.name;
  info.pci_address = address.data();
  info.architecture = 10 * properties.major + properties.minor;
  info.multiprocessors = properties.multiProcessorCount;
  info.memory_bytes = properties.totalGlobalMem;
  vendor::describe(properties, info);
  return info;
}

}  // namespace

std::vector<DeviceInfo> gpu_infos() {
  int count = 0;
  const vendor::Result result = WEFT_GPU(GetDeviceCount)(&count);
  const bool absent = result == WEFT_GPU(ErrorNoDevice) || access(vendor::driver_file, F_OK) != 0;
  if (result != WEFT_GPU(Success) && absent) {
    std::ignore = WEFT_GPU(GetLastError)();
    return {};
  }
  check(result, "a GPU is present but does not start (WEFT_BACKEND=cpu does without it)");
  std::vector<DeviceInfo> infos;
  infos.reserve(count);
  for (int index = 0; index < count; ++index) infos.push_back(gpu_info(index));
  return infos;
}

int gpu_in_use() {
  int current = 0;
  check(WEFT_GPU(GetDevice)(&current), "asking for the current GPU");
  // Device 0 is also current in a program that has chosen none.
  return current != 0 ? current : first_opened.load();
}

std::unique_ptr<Device> open_gpu(const DeviceInfo& info) {
  int none = -1;
  first_opened.compare_exchange_strong(none, info.index);
  return std::make_unique<GpuDevice>(info);
}

}  // namespace weft
