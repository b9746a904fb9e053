#pragma once

#include <string_view>

#include "collectives/gemm_arguments.hpp"
#include "collectives/gemm_plan.hpp"
#include "collectives/kernels.hpp"

namespace weft {

/// What all calls of the fused kernel do alike. It holds the communicator's turn.
class GemmCall {
 public:
  GemmCall(std::string_view name, Communicator& comm, Stream stream);

  [[nodiscard]] const Arguments& check() const { return check_; }
  [[nodiscard]] const Machine& machine() const { return state_.machine; }
  [[nodiscard]] const device::Peers& peers() const { return state_.peers; }

  void require_no_group() const;

  /// A job that keeps the product of `gemm` as it is, on this rank.
  [[nodiscard]] device::GemmJob local_job(const Gemm& gemm, const device::Output& out,
                                          const device::Schedule& schedule) const;

  /// `description` is what ranks must agree on, but for the name.
  [[nodiscard]] GemmPlan launch(device::GemmJob job, Call description,
                                const GemmTuning& tuning) const;
  void launch_identity(device::GemmJob job, const Call& description) const;

 private:
  [[nodiscard]] MainLoop choose_main_loop(const device::GemmJob& job,
                                          const GemmTuning& tuning) const;
  void sign(device::GemmJob& job, Call description) const;

  std::string_view name_;
  detail::State& state_;
  detail::Turn turn_;
  Arguments check_;
  const GemmKernels& kernels_;
  Stream stream_;
};

}  // namespace weft
