#include "collectives/cpu_launch.hpp"
#include "collectives/kernels.hpp"
#include "collectives/plain_kernel.hpp"
#include "weft/device/gemm/blas_loop.hpp"
#include "weft/device/gemm/sink.hpp"

namespace weft {

namespace {

using namespace device;

class CpuKernels final : public Kernels {
 public:
  void launch(const PlainJob& job, Stream /*stream*/) const override {
    launch_on_cpu(job.teams, [&](int team) {
      Courier<WholeTeam>::Shared shared;
      run_plain(WholeTeam{}, team, job, shared);
    });
  }

  [[nodiscard]] bool runs(MainLoop loop, const GemmJob& /*job*/) const override {
    return loop == MainLoop::blas;
  }

  void launch(const GemmJob& job, MainLoop /*loop*/, Stream /*stream*/) const override {
    launch_on_cpu(job.schedule.teams, [&](int team) {
      thread_local BlasLoop::Scratch scratch;
      BlasLoop loop(job, scratch);
      Sink<WholeTeam>::Shared shared;
      run_fused(WholeTeam{}, team, job, loop, shared);
    });
  }
};

}  // namespace

const Kernels& cpu_kernels() {
  static const CpuKernels kernels;
  return kernels;
}

}  // namespace weft
