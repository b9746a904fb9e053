#pragma once

#include <cstddef>
#include <optional>

#include "src/state.hpp"
#include "weft/device/exchange_job.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/gemm.hpp"

namespace weft {

/// A plain collective. Copies count in bytes, reductions in elements.
struct PlainJob {
  enum Kind { barrier, all_gather, all_to_all, all_reduce };

  Kind kind;
  device::ExchangeJob exchange;
  const std::byte* send;
  Index count;
  int teams;
  Type type;
  Op op;
};

/// A back end's kernels. The device is current during these calls.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual void launch(const PlainJob& job, Stream stream) const = 0;
  /// Whether a main loop runs here, and on these operands.
  [[nodiscard]] virtual bool runs(MainLoop loop, const device::GemmJob& job) const = 0;
  virtual void launch(const device::GemmJob& job, MainLoop loop, Stream stream) const = 0;
};

const Kernels& cpu_kernels();
/// The first call for a GPU loads all its kernels: loading one later could wait for one that spins.
const Kernels& gpu_kernels(const DeviceInfo& gpu);

inline const Kernels& kernels_for([[maybe_unused]] const DeviceInfo& device) {
#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
  if (device.backend != Backend::cpu) return gpu_kernels(device);
#endif
  return cpu_kernels();
}

/// Runs `launch` after the communicator's previous collective.
template <class Launch>
void launch_collective(detail::State& state, Stream stream, const Launch& launch) {
  state.device->before_collective(stream);
  launch();
  state.device->after_collective(stream);
  if (state.machine.backend == Backend::cpu) state.watchdog->check();
}

}  // namespace weft
