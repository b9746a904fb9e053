#include "weft/gemm.hpp"

#include <algorithm>

#include "collectives/gemm_arguments.hpp"
#include "collectives/gemm_plan.hpp"
#include "collectives/kernels.hpp"
#include "collectives/submit.hpp"
#include "src/log.hpp"

namespace weft {

namespace {

using device::Route;

struct Request {
  std::string_view name;
  Route::Kind kind;
  const Gemm& gemm;
  Axis axis = Axis::rows;  ///< Along which the ranks' products make up the whole.
};

/// How the ranks' products and outputs lie in the whole matrix.
struct Layout {
  Shape whole;
  Shape largest_product;
  Route route;
};

Layout lay_out(const Request& request, const Arguments& check) {
  const device::Peers& peers = check.state().peers;
  const Shape product{request.gemm.a.rows, request.gemm.b.columns};
  const Shape out = request.gemm.out.shape();
  if (request.kind == Route::local || request.kind == Route::all_reduce) {
    check.require(out == product, "out is ", out, ", but the product is ", product);
    return {out, out, {request.kind, 0, 0, {}, {}}};
  }

  const bool stacked = request.axis == Axis::rows;
  Shape whole = out;
  Shape share;
  if (request.kind == Route::all_to_all) {
    whole = stacked ? Shape{out.rows, product.columns} : Shape{product.rows, out.columns};
    const Axis split = other(request.axis);
    share = shard(whole, split, 0, peers.size).shape();
    const Shape received = shard(whole, split, peers.rank, peers.size).shape();
    check.require(out == received, "out is ", out, ", but of the product's ", whole.along(split),
                  ' ', to_string(split), " rank ", peers.rank, " receives ", received.along(split));
  }
  const Rect mine = shard(whole, request.axis, peers.rank, peers.size);
  check.require(product == mine.shape(), "out is ", out, ", for which rank ", peers.rank, " of ",
                peers.size, " must compute ", mine.shape(), ", but the product is ", product);
  const Shape step = stacked ? Shape{0, share.columns} : Shape{share.rows, 0};
  return {whole,
          shard(whole, request.axis, 0, peers.size).shape(),
          {request.kind, mine.row, mine.column, share, step}};
}

device::GemmJob make_job(const Request& request, const Arguments& check) {
  const Gemm& gemm = request.gemm;
  const detail::State& state = check.state();
  const device::Peers& peers = state.peers;
  const device::Output out = check_gemm(gemm, check);
  const Layout layout = lay_out(request, check);

  device::Schedule schedule = plan_tiles(
      state.machine, {layout.largest_product, out.element_bytes, gemm.tuning.store_tile});
  schedule.product = {gemm.a.rows, gemm.b.columns};
  if (request.kind == Route::all_to_all) {
    schedule = rotated(schedule, other(request.axis), peers.rank, peers.size);
  }

  device::Epilogue epilogue{gemm.row_scale, gemm.row_bias, gemm.column_scale, gemm.column_bias};
  if (request.kind == Route::all_reduce && peers.rank != 0) {
    epilogue.row_bias = epilogue.column_bias = {};
  }

  Call call{request.name, "", gemm.out.type, layout.whole, schedule.tile};
  if (request.kind == Route::all_gather) call.axis = request.axis;
  if (request.kind == Route::all_to_all) call.axis = other(request.axis);
  return {.schedule = schedule,
          .source = {gemm.a, gemm.b},
          .epilogue = epilogue,
          .out_type = gemm.out.type,
          .route = layout.route,
          .exchange = {peers, state.watchdog->record(call), out, schedule.store_tile}};
}

MainLoop choose_main_loop(const GemmKernels& kernels, const device::GemmJob& job,
                          const GemmTuning& tuning, const Arguments& check) {
  if (const auto& loop = tuning.main_loop) {
    check.require(kernels.runs(*loop, job), "main_loop is ", to_string(*loop),
                  ", which does not run on this device or cannot address these operands");
    return *loop;
  }
  for (const MainLoop loop : {MainLoop::wgmma, MainLoop::blas}) {
    if (kernels.runs(loop, job)) return loop;
  }
  return MainLoop::portable;
}

GemmPlan run(const Request& request, Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  const Arguments check(request.name, state);
  check.require(request.kind == Route::local || !in_group(), "cannot be called in a group");
  const device::GemmJob job = make_job(request, check);
  const GemmKernels& kernels = kernels_for(state.device->info()).gemm;
  const GemmPlan plan{choose_main_loop(kernels, job, request.gemm.tuning, check), job.schedule.tile,
                      job.schedule.store_tile, job.schedule.teams};
  if (logs(LogLevel::debug)) {
    log(LogLevel::debug, "rank ", state.peers.rank, ": ", request.name, ' ', job.schedule.product,
        'x', job.source.a.columns, ": ", to_string(plan));
  }
  const auto launch = [&] { kernels.launch(job, plan.main_loop, stream); };
  if (request.kind == Route::local) {
    launch();
  } else {
    launch_collective(state, stream, launch);
  }
  return plan;
}

}  // namespace

std::string_view to_string(MainLoop loop) {
  switch (loop) {
    case MainLoop::wgmma: return "wgmma";
    case MainLoop::portable: return "portable";
    case MainLoop::blas: return "blas";
  }
  return "unknown";
}

std::string to_string(const GemmPlan& plan) {
  return concat(to_string(plan.main_loop), " loop, ", plan.tile, " tiles, ", plan.store_tile,
                " store tiles, ", plan.teams, " teams");
}

GemmPlan gemm(const Gemm& gemm, Communicator& comm, Stream stream) {
  return run({"gemm", Route::local, gemm}, comm, stream);
}

GemmPlan gemm_all_reduce(const Gemm& gemm, Communicator& comm, Stream stream) {
  return run({"gemm_all_reduce", Route::all_reduce, gemm}, comm, stream);
}

GemmPlan gemm_all_gather(const Gemm& gemm, Axis axis, Communicator& comm, Stream stream) {
  return run({"gemm_all_gather", Route::all_gather, gemm, axis}, comm, stream);
}

GemmPlan gemm_all_to_all(const Gemm& gemm, Axis split, Communicator& comm, Stream stream) {
  return run({"gemm_all_to_all", Route::all_to_all, gemm, other(split)}, comm, stream);
}

}  // namespace weft
