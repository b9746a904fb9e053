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
  [[nodiscard]] detail::State& state() const { return state_; }
  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] int rank() const { return state_.rank(); }
  [[nodiscard]] int size() const { return state_.size(); }

  void require_no_group() const;

  /// A job that keeps the product of `gemm` as it is, on this rank.
  [[nodiscard]] device::GemmJob local_job(const Gemm& gemm, const device::Output& out,
                                          const device::Schedule& schedule) const;

  /// `description` is what ranks must agree on, but for the name.
  [[nodiscard]] std::uint32_t sign(Call description) const;
  /// Of `gemm`, the job lacks only the tuning and the custom epilogue.
  [[nodiscard]] GemmPlan launch(const device::GemmJob& job, const Call& description,
                                const Gemm& gemm) const;
  void launch_identity(device::GemmJob job, const Call& description) const;

  /// Multiplies on this rank alone, with at most so many teams. `rows` are those of `out`; the
  /// shards of `a` lie `a_stride` rows apart. Unless it `may_refuse`, it replaces a main loop that
  /// does not run.
  [[nodiscard]] GemmPlan multiply(const Gemm& gemm, const device::Weave& rows, Index a_stride,
                                  int teams, bool may_refuse = false) const;

 private:
  [[nodiscard]] GemmPlan launch(device::GemmJob job, const Call& description, const Gemm& gemm,
                                const Machine& share) const;
  [[nodiscard]] MainLoop choose_main_loop(const device::GemmJob& job,
                                          const GemmTuning& tuning) const;

  std::string_view name_;
  detail::State& state_;
  detail::Turn turn_;
  Arguments check_;
  const GemmKernels& kernels_;
  Stream stream_;
};

ConstMatrix rows_from(const ConstMatrix& matrix, Index first);
Vector elements_from(const Vector& vector, Index first);

/// The same, with the `b` and the epilogue for one part of c. `a` and `out` are left to the caller.
Gemm part_of(Gemm gemm, const Rect& rect);

}  // namespace weft
