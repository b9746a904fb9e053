#pragma once

#include <span>

#include "weft/device/gemm/job.hpp"
#include "weft/device/grid.hpp"
#include "weft/devices.hpp"
#include "weft/stream.hpp"

// How the library calls what custom_epilogue.hpp has compiled into the user's program. The library
// plans each launch as its own; a GPU's runtime launches only kernels of the same binary.

namespace weft::device {

class EpilogueKernels {
 public:
  explicit EpilogueKernels(const DeviceInfo& device)
      : backend_(device.backend), device_(device.index) {}
  virtual ~EpilogueKernels() = default;

  [[nodiscard]] bool runs_on(const DeviceInfo& device) const {
    return device.backend == backend_ && device.index == device_;
  }

  /// Its back end says which of the classes below it is.
  template <class Functor>
  [[nodiscard]] const Functor& as() const {
    return static_cast<const Functor&>(*this);
  }

 private:
  Backend backend_;
  int device_;
};

/// On the CPU, the library's own kernel calls this for each row of a tile.
class RowFunctor : public EpilogueKernels {
 public:
  using EpilogueKernels::EpilogueKernels;
  virtual void apply(std::span<float> row, Coordinates first) const = 0;
};

class GpuFunctor : public EpilogueKernels {
 public:
  using EpilogueKernels::EpilogueKernels;
  virtual void launch_portable(const GemmJob& job, Coordinates origin, const Grid& grid,
                               Stream stream) const = 0;
};

class HopperFunctor : public GpuFunctor {
 public:
  using GpuFunctor::GpuFunctor;
  /// `parameters` are hopper::Parameters, which only a CUDA compiler knows.
  virtual void launch_wgmma(const void* parameters, Coordinates origin, const Grid& grid,
                            Stream stream) const = 0;
};

}  // namespace weft::device
