#include "collectives/kernels.hpp"
#include "weft/device/cpu_launch.hpp"
#include "weft/device/gemm/blas_loop.hpp"
#include "weft/device/gemm/fused.hpp"

namespace weft {

namespace {

using namespace device;

class CpuKernels final : public GemmKernels {
 public:
  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& /*job*/) const override {
    return loop == MainLoop::blas;
  }

  void launch(const GemmJob& job, MainLoop /*loop*/, const CustomEpilogue& custom,
              Stream /*stream*/) const override {
    launch_on_cpu(job.schedule.teams, [&](int team) {
      thread_local BlasLoop::Scratch scratch;
      BlasLoop loop(job, custom, scratch);
      FusedShared<WholeTeam> shared;
      run_fused(WholeTeam{}, {team}, job, loop, shared);
    });
  }

  void launch_identity(const GemmJob& job, Stream /*stream*/) const override {
    launch_on_cpu(job.schedule.teams, [&](int team) {
      IdentityLoop loop(job);
      FusedShared<WholeTeam> shared;
      run_fused(WholeTeam{}, {team}, job, loop, shared);
    });
  }
};

}  // namespace

const GemmKernels& cpu_gemm_kernels() {
  static const CpuKernels kernels;
  return kernels;
}

}  // namespace weft
