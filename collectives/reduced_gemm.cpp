// Sums over the ranks that run in the fused kernel: of products, or before a norm.

#include <algorithm>

#include "collectives/bands.hpp"
#include "weft/collectives.hpp"

namespace weft {

namespace {

using device::Route;
using device::Weave;

/// Makes a local job a reduction of a `whole` matrix, and describes it.
Call make_reduction(device::GemmJob& job, Route::Kind kind, Shape whole, const GemmCall& call,
                    const GemmTuning& tuning) {
  job.route.kind = kind;
  job.route.packets =
      plan_packets(call.machine(), job.schedule, job.out.element_bytes, kind, tuning.packet_shots);
  return {.variant = job.normalises() ? "rms_norm" : "",
          .type = job.out_type,
          .shape = whole,
          .store_tile = job.schedule.tile,
          .plan = {job.route.packets.kind, 0}};
}

/// With nothing to multiply, a GPU's tiles only have to occupy all teams.
std::optional<Shape> identity_tile(const Machine& machine, Shape whole) {
  if (machine.backend == Backend::cpu) return std::nullopt;
  const Index across = ceil_div(whole.columns, largest_store_tile.columns);
  const Index rows =
      ceil_div(whole.rows, std::max<Index>(machine.teams / std::max<Index>(across, 1), 1));
  return Shape{std::clamp<Index>(rows, 1, largest_store_tile.rows), largest_store_tile.columns};
}

device::GemmJob identity_job(const GemmCall& call, const ConstMatrix& send, const Matrix& recv,
                             const device::Output& out, const RmsNorm& norm) {
  const device::Schedule schedule =
      plan_tiles(call.machine(), {.rows = Weave::none(send.rows),
                                  .columns = send.columns,
                                  .element_bytes = out.element_bytes,
                                  .depth = 0,
                                  .store_tile = identity_tile(call.machine(), send.shape())});
  device::GemmJob job = call.local_job({.a = send, .out = recv}, out, schedule);
  job.norm = norm;
  return job;
}

/// Over slow links, the norm follows the sum in a kernel of its own.
void normalise(const GemmCall& call, const Matrix& sum, const RmsNorm& norm) {
  if (sum.shape().empty()) return;
  call.launch_identity(identity_job(call, sum, sum, output_of(sum), norm), {});
}

GemmPlan run_in_bands(const GemmCall& call, Route::Kind kind, const Gemm& gemm, Shape product,
                      const RmsNorm* norm) {
  Outflow outflow{Cargo::whole, product, product, {}, {{product, {all_of(product)}, {gemm.out}}}};
  if (kind == Route::reduce_scatter) {
    outflow.form = Cargo::scattered;
    outflow.split = Axis::rows;
    std::vector<Rect>& sent = outflow.sections[0].sent = {};
    for (int rank = 0; rank < call.size(); ++rank) {
      sent.push_back(shard(product, Axis::rows, rank, call.size()));
    }
    outflow.sections[0].largest = sent[0].shape();
  }
  const GemmPlan plan = multiply_and_send(
      call, gemm, outflow,
      {.variant = norm != nullptr ? "rms_norm" : "", .type = gemm.out.type, .shape = product});
  if (norm != nullptr) normalise(call, gemm.out, *norm);
  return plan;
}

GemmPlan run(std::string_view name, Route::Kind kind, Gemm gemm, const RmsNorm* norm,
             Communicator& comm, Stream stream) {
  const GemmCall call(name, comm, stream);
  const Arguments& check = call.check();
  call.require_no_group();
  const device::Output out = check_gemm(gemm, check);
  check.require(gemm.activation == Activation::none,
                "activation is set, but would apply to each rank's partial product");
  const Shape product = check_product(gemm, gemm.a.shape(), check);
  Weave rows = Weave::none(product.rows);
  if (kind == Route::reduce_scatter) {
    const Shape mine = shard(product, Axis::rows, call.rank(), call.size()).shape();
    check.require(gemm.out.shape() == mine, "out is ", gemm.out.shape(), ", but of the product's ",
                  product, " rank ", call.rank(), " receives ", mine);
    rows = plan_weave(call.size(), product.rows,
                      gemm.tuning.store_tile.value_or(largest_store_tile).rows);
  } else {
    require_out(gemm, product, check);
  }
  if (norm != nullptr) {
    check.require(!gemm.accumulate, "accumulate is set, but the norm replaces out");
    check_norm(*norm, "out", gemm.out, check);
  }

  if (call.rank() != 0) gemm.row_bias = gemm.column_bias = {};
  if (goes_in_bands(call, product, gemm.out.type))
    return run_in_bands(call, kind, gemm, product, norm);

  const bool alone = call.size() == 1;
  device::GemmJob job =
      call.local_job(gemm, out,
                     plan_tiles(call.machine(), {.rows = rows,
                                                 .columns = product.columns,
                                                 .element_bytes = out.element_bytes,
                                                 .reduces = !alone,
                                                 .store_tile = gemm.tuning.store_tile}));
  job.source.weave = rows.simplified();
  if (norm != nullptr) job.norm = *norm;
  const Call description = make_reduction(job, kind, product, call, gemm.tuning);
  if (alone) job.route = {};
  return call.launch(job, description, gemm);
}

}  // namespace

GemmPlan gemm_all_reduce(const Gemm& gemm, Communicator& comm, Stream stream) {
  return run("gemm_all_reduce", Route::all_reduce, gemm, nullptr, comm, stream);
}

GemmPlan gemm_all_reduce(const Gemm& gemm, const RmsNorm& norm, Communicator& comm, Stream stream) {
  return run("gemm_all_reduce", Route::all_reduce, gemm, &norm, comm, stream);
}

GemmPlan gemm_reduce_scatter(const Gemm& gemm, Communicator& comm, Stream stream) {
  return run("gemm_reduce_scatter", Route::reduce_scatter, gemm, nullptr, comm, stream);
}

void all_reduce(const ConstMatrix& send, const Matrix& recv, const RmsNorm& norm,
                Communicator& comm, Stream stream) {
  const GemmCall call("all_reduce", comm, stream);
  const Arguments& check = call.check();
  call.require_no_group();
  check_input("send", send, check);
  const device::Output out = check_output("recv", recv, check);
  check.require(send.type == recv.type, "send is ", to_string(send.type), ", but recv is ",
                to_string(recv.type));
  check.require(send.shape() == recv.shape(), "send is ", send.shape(), ", but recv is ",
                recv.shape());
  check.require(has_contiguous_rows(send), "send needs contiguous rows");
  check.require(are_same(send, recv) || !surely_overlap(send, recv),
                "send and recv overlap, but are not the same view");
  check_norm(norm, "recv", recv, check);

  if (call.state().spans_hosts()) {
    sum_across_hosts(call, send, recv,
                     {.variant = "rms_norm", .type = recv.type, .shape = recv.shape()});
    return normalise(call, recv, norm);
  }

  device::GemmJob job = identity_job(call, send, recv, out, norm);
  const Call description = make_reduction(job, Route::all_reduce, send.shape(), call, {});
  call.launch_identity(job, description);
}

}  // namespace weft
