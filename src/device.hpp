#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "src/descriptor.hpp"
#include "weft/buffer.hpp"
#include "weft/devices.hpp"
#include "weft/stream.hpp"

namespace weft {

/// What a peer needs in order to map memory: a GPU's IPC handle, or a file descriptor.
using IpcHandle = std::array<std::byte, 64>;

struct SharedMemory {
  Memory memory;
  IpcHandle handle{};
  Descriptor file;
};

/// A back end's runtime for one device. The memory that it returns may outlive it.
class Device {
 public:
  /// Makes the device the thread's current one for as long as this lives.
  class Scope {
   public:
    explicit Scope(const Device& device)
        : device_(device), previous_(device.make_current(device.info().index)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (previous_ != device_.info().index) device_.make_current(previous_);
    }

   private:
    const Device& device_;
    int previous_;
  };

  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  virtual Memory allocate(std::size_t bytes) = 0;
  /// Zeroed.
  virtual SharedMemory allocate_shared(std::size_t bytes) = 0;
  virtual Memory map(const IpcHandle& handle, const Descriptor& file, std::size_t bytes) = 0;
  /// Zeroed host memory that running kernels and the host both address.
  virtual Memory allocate_host_visible(std::size_t bytes) = 0;
  /// Why kernels cannot use this pointer; null if they can.
  [[nodiscard]] virtual const char* objection_to(const void* pointer) const = 0;

  virtual void copy(const void* from, void* to, std::size_t bytes, Stream stream) = 0;
  /// Copies from the host, waiting for no stream, and has finished on return.
  virtual void upload(const void* from, void* to, std::size_t bytes) = 0;

  virtual OwnedStream create_stream() = 0;
  virtual void synchronize(Stream stream) = 0;
  /// Waits for all of this process's work on the device.
  virtual void drain() = 0;

  /// Makes what `later` does from now on wait for what `earlier` has been given so far.
  virtual void follow(Stream earlier, Stream later) = 0;
  /// Around each collective launch: makes it follow the previous one, even on another stream.
  virtual void before_collective(Stream stream) = 0;
  virtual void after_collective(Stream stream) = 0;

 private:
  /// Returns the device that was current.
  virtual int make_current(int index) const noexcept = 0;  // NOLINT(modernize-use-nodiscard)
};

DeviceInfo cpu_info();
std::unique_ptr<Device> open_cpu();

/// Empty on a machine without a GPU.
std::vector<DeviceInfo> gpu_infos();
/// The GPU that this thread's program, or an earlier communicator, has settled on; else -1.
int gpu_in_use();
std::unique_ptr<Device> open_gpu(const DeviceInfo& info);

}  // namespace weft
