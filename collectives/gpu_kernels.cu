#include <map>
#include <mutex>

#include "collectives/kernels.hpp"
#include "collectives/plain_kernel.hpp"
#include "weft/device/gemm/portable_loop.hpp"
#include "weft/device/gemm/sink.hpp"
#include "weft/device/vendor.hpp"

#ifdef WEFT_WITH_CUDA
#include "collectives/hopper_kernels.hpp"
#endif

namespace weft {

namespace {

using namespace device;
using vendor::check;
using PortableTeam = BlockTeam<256>;

__global__ void __launch_bounds__(WholeTeam::lanes) plain_kernel(WEFT_GRID_CONSTANT PlainJob job) {
  __shared__ Courier<WholeTeam>::Shared shared;
  run_plain(WholeTeam{}, static_cast<int>(blockIdx.x), job, shared);
}

__global__ void __launch_bounds__(PortableTeam::lanes)
    portable_gemm_kernel(WEFT_GRID_CONSTANT GemmJob job) {
  __shared__ PortableLoop<PortableTeam>::Shared slabs;
  __shared__ Sink<PortableTeam>::Shared shared;
  extern __shared__ Pack outbox[];  // NOLINT
  PortableLoop loop(PortableTeam{}, job, slabs, reinterpret_cast<std::byte*>(outbox));
  run_fused(PortableTeam{}, static_cast<int>(blockIdx.x), job, loop, shared);
}

template <class Job>
void launch_kernel(void (*kernel)(Job), Job job, int teams, int lanes, Index shared_bytes,
                   Stream stream) {
  void* argument = &job;
  check(WEFT_GPU(LaunchKernel)(reinterpret_cast<const void*>(kernel), dim3(teams), dim3(lanes),
                               &argument, shared_bytes, stream.as<vendor::StreamHandle>()),
        "launching a kernel");
}

class GpuKernels : public Kernels {
 public:
  explicit GpuKernels(const DeviceInfo& gpu) {
    for (const void* kernel : {reinterpret_cast<const void*>(plain_kernel),
                               reinterpret_cast<const void*>(portable_gemm_kernel)}) {
      WEFT_GPU(FuncAttributes) attributes{};
      check(WEFT_GPU(FuncGetAttributes)(&attributes, kernel),
            "loading kernels, which must be built for this GPU's architecture");
      const int spare = gpu.team_memory_bytes - static_cast<int>(attributes.sharedSizeBytes);
      check(WEFT_GPU(FuncSetAttribute)(kernel, WEFT_GPU(FuncAttributeMaxDynamicSharedMemorySize),
                                       spare),
            "loading kernels");
    }
  }

  void launch(const PlainJob& job, Stream stream) const override {
    launch_kernel(plain_kernel, job, job.teams, WholeTeam::lanes, 0, stream);
  }

  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& /*job*/) const override {
    return loop == MainLoop::portable;
  }

  void launch(const GemmJob& job, MainLoop /*loop*/, Stream stream) const override {
    const Extent outbox =
        extent_of(all_of(job.schedule.store_tile), job.exchange.out.element_bytes);
    launch_kernel(portable_gemm_kernel, job, job.schedule.teams, PortableTeam::lanes,
                  Index{outbox.rows} * outbox.padded_bytes(), stream);
  }
};

#ifdef WEFT_WITH_CUDA
class HopperKernels final : public GpuKernels {
 public:
  explicit HopperKernels(const DeviceInfo& gpu) : GpuKernels(gpu) { hopper::load_kernels(); }

  using GpuKernels::launch;

  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& job) const override {
    return loop == MainLoop::wgmma ? hopper::runs(job) : GpuKernels::runs(loop, job);
  }

  void launch(const GemmJob& job, MainLoop loop, Stream stream) const override {
    loop == MainLoop::wgmma ? hopper::launch(job, stream) : GpuKernels::launch(job, loop, stream);
  }
};
#endif

std::unique_ptr<Kernels> load_kernels(const DeviceInfo& gpu) {
#ifdef WEFT_WITH_CUDA
  if (gpu.architecture == 90) return std::make_unique<HopperKernels>(gpu);
#endif
  return std::make_unique<GpuKernels>(gpu);
}

}  // namespace

const Kernels& gpu_kernels(const DeviceInfo& gpu) {
  static std::mutex mutex;
  static std::map<int, std::unique_ptr<Kernels>> by_device;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Kernels>& kernels = by_device[gpu.index];
  if (!kernels) kernels = load_kernels(gpu);
  return *kernels;
}

}  // namespace weft
