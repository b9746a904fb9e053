#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "weft/device/gemm/epilogue_kernels.hpp"
#include "weft/device/launch_job.hpp"
#include "weft/device/platform.hpp"
#include "weft/gemm.hpp"

#ifdef WEFT_GPU_COMPILER
#include "weft/device/gemm/portable_kernel.hpp"
#include "weft/device/gpu_launch.hpp"
#ifndef __HIP__
#include "weft/device/gemm/hopper/kernel.hpp"
#endif
#endif

// Compiles the library's own product kernels around a user's functor, which is a trivially copyable
// struct with
//
//   WEFT_DEVICE float operator()(float value, Index row, Index column) const;
//
// It gets each element of the rank's c in fp32, after the activation and before any collective, and
// says what it becomes. It must only read memory, for it may also be called with a value that is
// thrown away; but never with indices outside c.

namespace weft::device::inline WEFT_PLATFORM {

#ifdef WEFT_GPU_COMPILER

template <class Functor, class Base>
class PortableEpilogue : public Base {
 public:
  PortableEpilogue(const DeviceInfo& gpu, const Functor& functor) : Base(gpu), functor_(functor) {}

  static void load(std::string_view /*name*/, const DeviceInfo& gpu) {
    allow_shared_memory(portable_gemm_kernel<PlacedFunctor<Functor>>, gpu.team_memory_bytes);
  }

  void launch_portable(const GemmJob& job, Coordinates origin, const Grid& grid,
                       Stream stream) const override {
    launch_kernel(portable_gemm_kernel<PlacedFunctor<Functor>>, job, grid, stream, placed(origin));
  }

 protected:
  [[nodiscard]] PlacedFunctor<Functor> placed(Coordinates origin) const {
    return {functor_, origin};
  }

 private:
  Functor functor_;
};

#ifdef __HIP__

template <class Functor>
using CompiledEpilogue = PortableEpilogue<Functor, GpuFunctor>;

#else

template <class Functor>
class CompiledEpilogue final : public PortableEpilogue<Functor, HopperFunctor> {
  using Portable = PortableEpilogue<Functor, HopperFunctor>;

 public:
  using Portable::Portable;

  static void load(std::string_view name, const DeviceInfo& gpu) {
    Portable::load(name, gpu);
    if (gpu.architecture != 90) return;
    auto* const kernel = hopper::gemm_kernel<PlacedFunctor<Functor>>;
    if (load_kernel(kernel).maxThreadsPerBlock < hopper::block_lanes) {
      throw Error(ErrorCode::unsupported,
                  std::string(name) + " needs to be compiled for sm_90a, to use the tensor cores");
    }
    allow_shared_memory(kernel, sizeof(hopper::Shared));
  }

  void launch_wgmma(const void* parameters, Coordinates origin, const Grid& grid,
                    Stream stream) const override {
    launch_kernel(hopper::gemm_kernel<PlacedFunctor<Functor>>,
                  *static_cast<const hopper::Parameters*>(parameters), grid, stream,
                  this->placed(origin));
  }
};

#endif

#else

template <class Functor>
class CompiledEpilogue final : public RowFunctor {
 public:
  CompiledEpilogue(const DeviceInfo& cpu, const Functor& functor)
      : RowFunctor(cpu), functor_(functor) {}

  static void load(std::string_view /*name*/, const DeviceInfo& /*cpu*/) {}

  void apply(std::span<float> row, Coordinates first) const override {
    const Functor functor = functor_;  // A copy cannot alias the row.
    Index column = first.column;
    for (float& value : row) value = functor(value, first.row, column++);
  }

 private:
  Functor functor_;
};

#endif

/// For Gemm::epilogue, in any product of communicators on this one's device. It holds a copy of the
/// functor. The first call for a type loads its kernels; the others are cheap.
template <class Functor>
CustomEpilogue make_epilogue(const Functor& functor, const Communicator& comm) {
  static_assert(std::is_trivially_copyable_v<Functor>);
  using Compiled = CompiledEpilogue<Functor>;
  static const detail::UserCode code{detail::name_of(typeid(Functor)), this_backend,
                                     Compiled::load};
  detail::load_code(code, comm);
  return {std::make_shared<const Compiled>(comm.device(), functor)};
}

}  // namespace weft::device::inline WEFT_PLATFORM
