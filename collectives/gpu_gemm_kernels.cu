#include "collectives/kernels.hpp"
#include "weft/device/gemm/epilogue_kernels.hpp"
#include "weft/device/gemm/portable_kernel.hpp"
#include "weft/device/gpu_launch.hpp"

#ifdef WEFT_WITH_CUDA
#include "collectives/hopper_kernels.hpp"
#endif

namespace weft {

namespace {

using namespace device;

__global__ void __launch_bounds__(PortableTeam::lanes)
    identity_kernel(WEFT_GRID_CONSTANT GemmJob job) {
  __shared__ FusedShared<PortableTeam> shared;
  IdentityLoop loop(job);
  run_fused(PortableTeam{}, {static_cast<int>(blockIdx.x)}, job, loop, shared);
}

class GpuKernels : public GemmKernels {
 public:
  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& /*job*/) const override {
    return loop == MainLoop::portable;
  }

  void launch(const GemmJob& job, MainLoop /*loop*/, const CustomEpilogue& custom,
              Stream stream) const override {
    const Extent outbox = extent_of(all_of(job.schedule.store_tile), job.out.element_bytes);
    const Grid grid{job.schedule.teams, PortableTeam::lanes,
                    Index{outbox.rows} * outbox.padded_bytes()};
    if (custom.kernels) {
      return custom.kernels->as<GpuFunctor>().launch_portable(job, custom.origin, grid, stream);
    }
    launch_kernel(portable_gemm_kernel<NoFunctor>, job, grid, stream, NoFunctor{});
  }

  void launch_identity(const GemmJob& job, Stream stream) const override {
    launch_kernel(identity_kernel, job, {job.schedule.teams, PortableTeam::lanes}, stream);
  }
};

#ifdef WEFT_WITH_CUDA
class HopperKernels final : public GpuKernels {
 public:
  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& job) const override {
    return loop == MainLoop::wgmma ? weft::hopper::runs(job) : GpuKernels::runs(loop, job);
  }

  void launch(const GemmJob& job, MainLoop loop, const CustomEpilogue& custom,
              Stream stream) const override {
    loop == MainLoop::wgmma ? weft::hopper::launch(job, custom, stream)
                            : GpuKernels::launch(job, loop, custom, stream);
  }
};
#endif

}  // namespace

const GemmKernels& load_gpu_gemm_kernels(const DeviceInfo& gpu) {
  allow_shared_memory(portable_gemm_kernel<NoFunctor>, gpu.team_memory_bytes);
  load_kernel(identity_kernel);
#ifdef WEFT_WITH_CUDA
  if (gpu.architecture == 90) {
    static const HopperKernels with_wgmma;
    weft::hopper::load_kernels();
    return with_wgmma;
  }
#endif
  static const GpuKernels portable;
  return portable;
}

}  // namespace weft
