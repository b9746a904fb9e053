#pragma once

#include <span>

#include "collectives/message_job.hpp"
#include "collectives/plain_job.hpp"
#include "collectives/relay_job.hpp"
#include "src/state.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/gemm.hpp"

// A back end's kernels. The device is current during these calls.

namespace weft {

class PlainKernels {
 public:
  virtual ~PlainKernels() = default;

  virtual void launch(const device::Peers& peers, std::span<const PacketCall> calls,
                      Stream stream) const = 0;
  virtual void launch(const BulkJob& job, Stream stream) const = 0;
  virtual void launch(const RelayJob& job, Stream stream) const = 0;
  virtual void launch(const MessageJob& job, std::span<const Message> messages,
                      Stream stream) const = 0;
};

class GemmKernels {
 public:
  virtual ~GemmKernels() = default;

  /// Whether a main loop runs here, and on these operands.
  [[nodiscard]] virtual bool runs(MainLoop loop, const device::GemmJob& job) const = 0;
  virtual void launch(const device::GemmJob& job, MainLoop loop, const CustomEpilogue& custom,
                      Stream stream) const = 0;
  /// Takes the job's A as its product.
  virtual void launch_identity(const device::GemmJob& job, Stream stream) const = 0;
};

struct Kernels {
  const PlainKernels& plain;
  const GemmKernels& gemm;
};

const PlainKernels& cpu_plain_kernels();
const GemmKernels& cpu_gemm_kernels();
/// These load the kernels onto the current GPU.
const PlainKernels& load_gpu_plain_kernels(const DeviceInfo& gpu);
const GemmKernels& load_gpu_gemm_kernels(const DeviceInfo& gpu);

/// The first call for a GPU loads all its kernels: loading one later could wait for one that spins.
Kernels kernels_for(const DeviceInfo& device);

/// Runs `launch` after the communicator's previous collective.
template <class Launch>
void launch_collective(detail::State& state, Stream stream, const Launch& launch) {
  state.device->before_collective(stream);
  launch();
  state.device->after_collective(stream);
  if (state.machine.backend == Backend::cpu) state.watchdog->check();
}

}  // namespace weft
