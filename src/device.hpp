#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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
  std::size_t bytes = 0;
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

  /// Makes this the calling thread's device for good, as other libraries see it too.
  virtual void adopt_thread() const = 0;
  /// The same, for a thread whose calls must not disturb another's capture of a graph.
  virtual void adopt_helper_thread() const = 0;

  /// Whether a running kernel sees what a network card has written, once the card says that it has.
  [[nodiscard]] virtual bool sees_finished_rdma_writes() const = 0;

  virtual Memory allocate(std::size_t bytes) = 0;
  /// These two are zeroed.
  virtual Memory allocate_zeroed(std::size_t bytes) = 0;
  virtual SharedMemory allocate_shared(std::size_t bytes) = 0;
  /// Null if this process still maps what the peer had at the same address before.
  virtual Memory map(const IpcHandle& handle, const Descriptor& file, std::size_t bytes) = 0;
  /// Opens the caller's own memory to peers, without moving it, until the result is released. That
  /// begins at a multiple of 256, at or before `start`. Nothing, or the
  /// system's refusal, if it cannot be done safely.
  virtual std::optional<SharedMemory> share(std::byte* start, std::size_t bytes) = 0;
  /// Lets kernels address the memory of another device of this process.
  virtual void reach(int device) = 0;
  /// Zeroed host memory that running kernels and the host both address.
  virtual Memory allocate_host_visible(std::size_t bytes) = 0;
  /// Makes the host's pages such memory.
  virtual Memory pin(Memory pages, std::size_t bytes) = 0;
  /// Why kernels cannot use this pointer; null if they can.
  [[nodiscard]] virtual const char* objection_to(const void* pointer) const = 0;

  virtual void copy(const void* from, void* to, std::size_t bytes, Stream stream) = 0;
  /// Waits for no stream, and has finished on return.
  virtual void copy_now(const void* from, void* to, std::size_t bytes) = 0;

  virtual OwnedStream create_stream() = 0;
  virtual void synchronize(Stream stream) = 0;
  /// Waits for all of this process's work on the device; but while the process has siblings, whose
  /// kernels may be waiting for this thread, only for this rank's collectives.
  virtual void drain() = 0;
  /// Waits for this rank's collectives so far, except those in graphs.
  virtual void await_collectives() = 0;

  /// Whether all its collectives are known to have finished, which one in a graph never is.
  [[nodiscard]] virtual bool is_quiet() const = 0;

  /// Whether the handle means another stream in each thread.
  [[nodiscard]] virtual bool is_per_thread(Stream stream) const = 0;

  /// Makes what `later` does from now on wait for what `earlier` has been given so far.
  virtual void follow(Stream earlier, Stream later) = 0;
  /// Around each collective launch: makes it follow the previous one, even on another stream.
  virtual void before_collective(Stream stream) = 0;
  virtual void after_collective(Stream stream) = 0;
  /// Between those two: whether the launch goes into a graph.
  [[nodiscard]] virtual bool is_capturing() const = 0;

  /// Declares that other ranks live in this process; see Sibling. `report` hears of a launch that
  /// would deadlock with theirs, before before_collective throws the same error.
  virtual void become_sibling(std::uint64_t communicator, int rank,
                              std::function<void(const Error&)> report) = 0;

 private:
  /// Returns the device that was current.
  virtual int make_current(int index) const noexcept = 0;  // NOLINT(modernize-use-nodiscard)
};

DeviceInfo cpu_info();
std::unique_ptr<Device> open_cpu();

/// Empty on a machine without a GPU.
std::vector<DeviceInfo> gpu_infos();
/// The GPU that the program, or an earlier communicator, has chosen for this thread; else -1.
int gpu_in_use();
/// The GPU of this process's first communicator; else -1.
int first_gpu_opened();
std::unique_ptr<Device> open_gpu(const DeviceInfo& info);

}  // namespace weft
