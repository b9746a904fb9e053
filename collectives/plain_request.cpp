#include "collectives/plain_request.hpp"

#include <cstdint>

#include "collectives/submit.hpp"

namespace weft {

namespace {

/// The rank's input or output as a matrix of bytes; empty if the rank has none.
ConstMatrix bytes_of(const Side& side, Shape shape, bool used) {
  if (!used) shape = {};
  return {side.data, Type::uint8, shape.rows, shape.columns, shape.rows > 1 ? side.pitch : 0};
}

void check_reduction(const Reduction& reduction, Type type, const Arguments& check) {
  check.require(static_cast<unsigned>(reduction.op) < op_count, "op is not a weft::Op");
  if (reduction.op != Op::premultiplied_sum) return;
  const Reduction::Scale& scale = reduction.scale;
  check.require(scale.place != Reduction::Scale::absent,
                "op needs a scale; pass weft::premultiplied_sum(scale)");
  const bool narrow = visit(type, [](auto tag) { return std::is_class_v<decltype(tag)>; });
  check.require(scale.type == type || (narrow && scale.type == Type::fp32), "scale is ",
                to_string(scale.type), ", but the elements are ", to_string(type));
  if (scale.place == Reduction::Scale::on_device) {
    check.memory("scale", {scale.pointer, 0, size_of(scale.type)});
  }
}

/// In place, a rank's block for itself is already where it belongs.
void check_overlap(const Traffic& traffic, int rank, const ConstMatrix& in, const ConstMatrix& out,
                   const Arguments& check) {
  if (!surely_overlap(in, out)) return;
  const bool gathers = traffic.is_cut_by(Cut::sender);
  const bool scatters = traffic.is_cut_by(Cut::receiver);
  check.require(!gathers || !scatters, "send and recv overlap");
  const Fan sent = fan_of(traffic, Cut::sender, rank, in);
  const Fan received = fan_of(traffic, Cut::receiver, rank, out);
  const bool one_row = std::min(in.rows, out.rows) == 1;
  const char* part =
      gathers ? "send is this rank's part of recv" : "recv is this rank's part of send";
  check.require(sent.at(rank) == received.at(rank) && (one_row || sent.pitch == received.pitch),
                "send and recv overlap, but in place means that ",
                gathers || scatters ? part : "they are the same");
}

/// A reduction reaches into a peer's buffer only with whole aligned packs.
device::HeapAddress if_reachable(device::HeapAddress address, const ConstMatrix& bytes,
                                 const Traffic& traffic) {
  const Index step = traffic.bytes.by == Cut::nobody ? 0 : traffic.bytes.each;
  const auto bits = reinterpret_cast<std::intptr_t>(bytes.data) | bytes.row_stride | step;
  return !traffic.reduces || bits % 16 == 0 ? address : device::HeapAddress{};
}

}  // namespace

void submit(detail::State& state, const PlainRequest& request, Stream stream) {
  const Arguments check(request.description.name, state);
  const Traffic& traffic = request.traffic;
  const Type type = request.description.type;
  const int rank = state.rank();
  check_reduction(request.reduction, type, check);
  const auto in = bytes_of(request.send, traffic.buffer(Cut::sender, rank), traffic.sends(rank));
  const auto out =
      bytes_of(request.recv, traffic.buffer(Cut::receiver, rank), traffic.receives(rank));
  const BulkJob::Published buffers{if_reachable(check.memory("send", span_of(in)), in, traffic),
                                   if_reachable(check.memory("recv", span_of(out)), out, traffic)};
  check_overlap(traffic, rank, in, out, check);

  const PlainPlan plan =
      state.spans_hosts() ? PlainPlan{.traffic = traffic} : plan_plain(state.machine, traffic);
  const PlainCall call{fan_of(plan.traffic, Cut::sender, rank, in),
                       fan_of(plan.traffic, Cut::receiver, rank, out), 0, type, request.reduction};
  submit(state, {request.description, call, buffers, plan}, stream);
}

}  // namespace weft
