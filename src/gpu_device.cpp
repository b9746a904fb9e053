#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <tuple>

#include "src/device.hpp"
#include "src/gpu_dialect.hpp"
#include "src/sibling.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

using vendor::check;
using vendor::StreamHandle;

std::atomic<int> first_opened = -1;
thread_local int opened_by_this_thread = -1;

int switch_device(int index) noexcept {
  int previous = index;
  std::ignore = WEFT_GPU(GetDevice)(&previous);
  if (previous != index) std::ignore = WEFT_GPU(SetDevice)(index);
  return previous;
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(DeviceInfo info) : info_(std::move(info)) {
    adopt_thread();
    own_stream_ = create_stream();
    for (auto* event : {&eager_.event, &captured_.event, &handover_}) {
      check(WEFT_GPU(EventCreateWithFlags)(event, WEFT_GPU(EventDisableTiming)),
            "creating an event");
    }
  }
  GpuDevice(const GpuDevice&) = delete;
  GpuDevice& operator=(const GpuDevice&) = delete;
  ~GpuDevice() override {
    sibling_.reset();
    for (auto* event : {eager_.event, captured_.event, handover_}) {
      std::ignore = WEFT_GPU(EventDestroy)(event);
    }
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  void adopt_thread() const override {
    check(WEFT_GPU(SetDevice)(info_.index), "starting the GPU");
  }

  void adopt_helper_thread() const override {
    auto mode = WEFT_GPU(StreamCaptureModeRelaxed);
    check(WEFT_GPU(ThreadExchangeStreamCaptureMode)(&mode), "starting a thread");
    adopt_thread();
  }

  [[nodiscard]] bool sees_finished_rdma_writes() const override {
    return vendor::orders_rdma_writes(info_.index);
  }

  Memory allocate(std::size_t bytes) override {
    Sibling::catch_up();
    void* memory = nullptr;
    check(WEFT_GPU(Malloc)(&memory, bytes), "allocating device memory");
    return own(memory, WEFT_GPU(Free));
  }

  Memory allocate_zeroed(std::size_t bytes) override { return zeroed(allocate(bytes), bytes); }

  SharedMemory allocate_shared(std::size_t bytes) override {
    Sibling::catch_up();
    void* start = nullptr;
    check(vendor::allocate_for_peers(&start, bytes), "allocating device memory");
    return {zeroed(own(start, WEFT_GPU(Free)), bytes), bytes, handle_of(start), {}};
  }

  // The runtimes count how often a process has opened a handle, so two ranks of one process, or two
  // registrations in one allocation, need only take turns.
  Memory map(const IpcHandle& handle, const Descriptor& /*file*/, std::size_t /*bytes*/) override {
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    void* memory = nullptr;
    const vendor::Result result =
        WEFT_GPU(IpcOpenMemHandle)(&memory, std::bit_cast<WEFT_GPU(IpcMemHandle_t)>(handle),
                                   WEFT_GPU(IpcMemLazyEnablePeerAccess));
    if (result == WEFT_GPU(ErrorAlreadyMapped)) {
      std::ignore = WEFT_GPU(GetLastError)();
      return {};
    }
    check(result, "mapping a peer's memory");
    return own(memory, WEFT_GPU(IpcCloseMemHandle));
  }

  std::optional<SharedMemory> share(std::byte* start, std::size_t bytes) override {
    const std::span<std::byte> whole = vendor::allocation_around(start);
    if (whole.empty() || std::bit_cast<std::uintptr_t>(whole.data()) % 256 != 0)
      return std::nullopt;
    // This throws for pools and for virtual memory, where a range may span several allocations.
    const IpcHandle handle = handle_of(whole.data());
    if (const std::size_t left = whole.size() - (start - whole.data()); bytes > left) {
      fail(ErrorCode::invalid_argument, "its allocation ends after ", left, " bytes");
    }
    return SharedMemory{{whole.data(), [](std::byte*) {}}, whole.size(), handle, {}};
  }

  void reach(int device) override {
    const vendor::Result result = WEFT_GPU(DeviceEnablePeerAccess)(device, 0);
    if (result == WEFT_GPU(ErrorPeerAccessAlreadyEnabled)) {
      std::ignore = WEFT_GPU(GetLastError)();
    } else {
      check(result, "reaching a peer's memory");
    }
  }

  Memory allocate_host_visible(std::size_t bytes) override {
    void* memory = nullptr;
    check(vendor::allocate_pinned(&memory, bytes), "allocating pinned memory");
    std::memset(memory, 0, bytes);
    return own(memory, vendor::free_pinned);
  }

  Memory pin(Memory pages, std::size_t bytes) override {
    check(WEFT_GPU(HostRegister)(pages.get(), bytes,
                                 WEFT_GPU(HostRegisterMapped) | WEFT_GPU(HostRegisterPortable)),
          "pinning shared memory");
    const std::shared_ptr<std::byte> kept = std::move(pages);
    Memory pinned =
        own(kept.get(), [kept](void* start) { return WEFT_GPU(HostUnregister)(start); });
    void* for_kernels = nullptr;
    check(WEFT_GPU(HostGetDevicePointer)(&for_kernels, kept.get(), 0), "pinning shared memory");
    if (for_kernels != kept.get()) {
      fail(ErrorCode::unsupported, "this GPU cannot use the host's addresses of pinned memory");
    }
    return pinned;
  }

  [[nodiscard]] const char* objection_to(const void* pointer) const override {
    return vendor::objection_to(pointer, info_.index);
  }

  void copy(const void* from, void* to, std::size_t bytes, Stream stream) override {
    check(WEFT_GPU(MemcpyAsync)(to, from, bytes, WEFT_GPU(MemcpyDefault), native(stream)), "copy");
  }

  void copy_now(const void* from, void* to, std::size_t bytes) override {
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

  void drain() override {
    if (Sibling::any()) return await_collectives();
    check(WEFT_GPU(DeviceSynchronize)(), "waiting for the GPU");
  }

  void await_collectives() override {
    check(WEFT_GPU(EventSynchronize)(eager_.event), "waiting for the GPU");
  }

  [[nodiscard]] bool is_quiet() const override {
    return !captured_.recorded && has_happened(eager_.event);
  }

  [[nodiscard]] bool is_per_thread(Stream stream) const override {
    return native(stream) == WEFT_GPU(StreamPerThread);
  }

  void follow(Stream earlier, Stream later) override {
    check(WEFT_GPU(EventRecord)(handover_, native(earlier)), "recording an event");
    check(WEFT_GPU(StreamWaitEvent)(native(later), handover_, 0), "ordering two streams");
  }

  // An event cannot lead into a capture or out of it, so a graph's launch is the caller's to order.
  void before_collective(Stream stream) override {
    capture_ = capture_of(stream);
    if (sibling_) claim(*sibling_, stream);
    const LastLaunch& last = last_launch();
    const bool same = last.stream == stream && !is_per_thread(stream);
    if (last.recorded && !same && last.capture == capture_) {
      check(WEFT_GPU(StreamWaitEvent)(native(stream), last.event, 0), "ordering two streams");
    }
  }

  void after_collective(Stream stream) override {
    LastLaunch& last = last_launch();
    check(WEFT_GPU(EventRecord)(last.event, native(stream)), "recording an event");
    last = {last.event, true, stream, capture_};
    if (sibling_) sibling_->end_launch();
  }

  [[nodiscard]] bool is_capturing() const override { return capture_ != 0; }

  void become_sibling(std::uint64_t communicator, int rank,
                      std::function<void(const Error&)> report) override {
    report_ = std::move(report);
    sibling_.emplace(communicator, rank, [event = eager_.event] { return has_happened(event); });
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

  static bool has_happened(WEFT_GPU(Event_t) event) {
    const bool running = WEFT_GPU(EventQuery)(event) == WEFT_GPU(ErrorNotReady);
    if (running) std::ignore = WEFT_GPU(GetLastError)();
    return !running;
  }

  /// Zero outside a capture.
  static CaptureId capture_of(Stream stream) {
    auto status = WEFT_GPU(StreamCaptureStatusNone);
    CaptureId id = 0;
    check(WEFT_GPU(StreamGetCaptureInfo)(native(stream), &status, &id), "inspecting the stream");
    return status == WEFT_GPU(StreamCaptureStatusActive) ? id + 1 : 0;
  }

  static IpcHandle handle_of(void* allocation) {
    WEFT_GPU(IpcMemHandle_t) handle{};
    check(WEFT_GPU(IpcGetMemHandle)(&handle, allocation), "exporting device memory");
    return std::bit_cast<IpcHandle>(handle);
  }

  /// The host cannot wait for an event that was last recorded in a capture, so there are two.
  LastLaunch& last_launch() { return capture_ == 0 ? eager_ : captured_; }

  void claim(Sibling& sibling, Stream stream) const {
    Queue queue{.device = info_.index, .stream = stream, .capture = capture_};
    queue.is_default = vendor::is_default(native(stream));
    if (is_per_thread(stream)) {
      queue.thread = std::this_thread::get_id();
    } else if (!queue.is_default && capture_ == 0) {
      unsigned flags = 0;
      check(WEFT_GPU(StreamGetFlags)(native(stream), &flags), "inspecting the stream");
      queue.follows_default = (flags & WEFT_GPU(StreamNonBlocking)) == 0;
    }
    const std::optional<int> other = sibling.begin_launch(queue);
    if (!other) return;
    const Error error(ErrorCode::unsupported,
                      concat("rank ", *other, " is in this process and on this GPU, and uses the ",
                             "same stream or one that takes turns with it, so the two would wait ",
                             "for ever; give each rank a stream from create_stream"));
    report_(error);
    throw Error(error);
  }

  Memory zeroed(Memory memory, std::size_t bytes) {
    check(WEFT_GPU(MemsetAsync)(memory.get(), 0, bytes, native(own_stream_)),
          "clearing device memory");
    synchronize(own_stream_);
    return memory;
  }

  /// Every way of releasing memory waits for the whole device.
  [[nodiscard]] Memory own(void* memory,
                           const std::function<vendor::Result(void*)>& release) const {
    return {static_cast<std::byte*>(memory), [release, index = info_.index](std::byte* start) {
              Sibling::release_when_quiet([=] {
                const int previous = switch_device(index);
                std::ignore = release(start);
                switch_device(previous);
              });
            }};
  }

  [[nodiscard]] int make_current(int index) const noexcept override { return switch_device(index); }

  DeviceInfo info_;
  OwnedStream own_stream_;
  WEFT_GPU(Event_t) handover_ = nullptr;
  LastLaunch eager_, captured_;
  CaptureId capture_ = 0;
  std::optional<Sibling> sibling_;
  std::function<void(const Error&)> report_;
};

}  // namespace

int gpu_in_use() {
  int current = 0;
  check(WEFT_GPU(GetDevice)(&current), "asking for the current GPU");
  // Device 0 is also current in a program that has chosen none.
  return current != 0 ? current : opened_by_this_thread;
}

int first_gpu_opened() { return first_opened; }

std::unique_ptr<Device> open_gpu(const DeviceInfo& info) {
  int none = -1;
  first_opened.compare_exchange_strong(none, info.index);
  opened_by_this_thread = info.index;
  return std::make_unique<GpuDevice>(info);
}

}  // namespace weft
