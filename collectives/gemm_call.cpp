#include "collectives/gemm_call.hpp"

#include <algorithm>

#include "collectives/submit.hpp"
#include "collectives/tile_model.hpp"
#include "src/log.hpp"

namespace weft {

GemmCall::GemmCall(std::string_view name, Communicator& comm, Stream stream)
    : name_(name),
      state_(comm.state()),
      turn_(state_),
      check_(name, state_),
      kernels_(kernels_for(state_.device->info()).gemm),
      stream_(stream) {}

void GemmCall::require_no_group() const {
  check_.require(!in_group(), "cannot be called in a group");
}

device::GemmJob GemmCall::local_job(const Gemm& gemm, const device::Output& out,
                                    const device::Schedule& schedule) const {
  return {.schedule = schedule,
          .source = {gemm.a, gemm.b, device::Weave::none(gemm.a.rows), {}},
          .epilogue = {gemm.row_scale, gemm.row_bias, gemm.column_scale, gemm.column_bias,
                       gemm.activation, gemm.b.columns - schedule.product.columns},
          .out_type = gemm.out.type,
          .route = {},
          .exchange = {peers(), 0},
          .out = out,
          .norm = {},
          .fills_device = machine().teams >= state_.device->info().multiprocessors};
}

GemmPlan GemmCall::multiply(const Gemm& gemm, const device::Weave& rows, Index a_stride, int teams,
                            bool may_refuse) const {
  Machine share = machine();
  share.teams = teams;
  device::Output out = output_of(gemm.out);
  out.accumulates = gemm.accumulate;
  device::GemmJob job = local_job(gemm, out,
                                  plan_tiles(share, {.rows = rows,
                                                     .columns = gemm.out.columns,
                                                     .element_bytes = out.element_bytes,
                                                     .depth = gemm.a.columns,
                                                     .gated = gemm.activation == Activation::swiglu,
                                                     .store_tile = gemm.tuning.store_tile}));
  job.source.weave =
      device::Weave{rows.strips, rows.strip_rows, a_stride, rows.length, gemm.a.rows}.simplified();
  job.fills_device &= teams == machine().teams;
  Gemm tuned = gemm;
  GemmTuning& tuning = tuned.tuning;
  if (!may_refuse && tuning.main_loop && !kernels_.runs(*tuning.main_loop, job)) {
    tuning.main_loop.reset();
  }
  return launch(job, {}, tuned, share);
}

GemmPlan GemmCall::launch(const device::GemmJob& job, const Call& description,
                          const Gemm& gemm) const {
  return launch(job, description, gemm, machine());
}

GemmPlan GemmCall::launch(device::GemmJob job, const Call& description, const Gemm& gemm,
                          const Machine& share) const {
  const GemmTuning& tuning = gemm.tuning;
  device::Schedule& schedule = job.schedule;
  const MainLoop loop = choose_main_loop(job, tuning);
  if (loop == MainLoop::wgmma) schedule.split = quickest_split(share, job, tuning.split);
  // Teams that have no tile may still carry a channel.
  const int carriers = ceil_div(job.source.supply.channels, schedule.split);
  schedule.teams = std::max(schedule.teams, std::min(carriers, share.teams / schedule.split));
  schedule.teams = round_up(schedule.teams, static_cast<int>(schedule.sharers.elements()));
  const GemmPlan plan{loop,           schedule.tile,    schedule.store_tile, schedule.teams,
                      schedule.split, schedule.sharers, packet_shots(job)};
  if (logs(LogLevel::debug)) {
    log(LogLevel::debug, "rank ", rank(), ": ", name_, ' ', schedule.product, 'x',
        job.source.a.columns, ": ", to_string(plan));
  }
  const auto start = [&] { kernels_.launch(job, loop, gemm.epilogue, stream_); };
  if (job.is_collective()) {
    job.exchange.signature = sign(description);
    launch_collective(state_, stream_, start);
  } else {
    start();
  }
  return plan;
}

void GemmCall::launch_identity(device::GemmJob job, const Call& description) const {
  job.exchange.signature = sign(description);
  launch_collective(state_, stream_, [&] { kernels_.launch_identity(job, stream_); });
}

MainLoop GemmCall::choose_main_loop(const device::GemmJob& job, const GemmTuning& tuning) const {
  if (const auto& loop = tuning.main_loop) {
    check_.require(kernels_.runs(*loop, job), "main_loop is ", to_string(*loop),
                   ", which does not run on this device or cannot address these operands");
    return *loop;
  }
  for (const MainLoop loop : {MainLoop::wgmma, MainLoop::blas}) {
    if (kernels_.runs(loop, job)) return loop;
  }
  return MainLoop::portable;
}

std::uint32_t GemmCall::sign(Call description) const {
  description.name = name_;
  return state_.watchdog->record(description);
}

ConstMatrix rows_from(const ConstMatrix& matrix, Index first) {
  first = std::min(first, matrix.rows);
  return matrix.part({first, 0, matrix.rows - first, matrix.columns});
}

Vector elements_from(const Vector& vector, Index first) {
  const ConstMatrix rest =
      rows_from({vector.data, vector.type, vector.size, 1, vector.stride}, first);
  return {rest.data, rest.type, rest.rows, vector.stride};
}

Gemm part_of(Gemm gemm, const Rect& rect) {
  const Index gate_offset = gemm.activation == Activation::swiglu ? gemm.b.columns / 2 : 0;
  gemm.b = gemm.b.part({0, rect.column, gemm.b.rows, gate_offset + rect.columns});
  for (Vector* row : {&gemm.row_scale, &gemm.row_bias}) *row = elements_from(*row, rect.row);
  for (Vector* column : {&gemm.column_scale, &gemm.column_bias}) {
    *column = elements_from(*column, rect.column);
  }
  gemm.epilogue.origin = gemm.epilogue.origin.moved(rect.row, rect.column);
  return gemm;
}

std::string_view to_string(MainLoop loop) {
  switch (loop) {
    case MainLoop::wgmma: return "wgmma";
    case MainLoop::portable: return "portable";
    case MainLoop::blas: return "blas";
  }
  return "unknown";
}

std::string to_string(const GemmPlan& plan) {
  std::string text = concat(to_string(plan.main_loop), " loop, ", plan.tile, " tiles, ",
                            plan.store_tile, " store tiles, ", plan.teams, " teams");
  if (plan.split > 1) text += concat(" of ", plan.split, " blocks");
  if (plan.sharers.elements() > 1) text += concat(", ", plan.sharers, " sharing loads");
  if (plan.packet_shots > 0) text += concat(", ", plan.packet_shots, "-shot packets");
  if (plan.launches > 1) text += concat(", ", plan.launches, " launches");
  return text;
}

}  // namespace weft
