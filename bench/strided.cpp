#include "bench/workload.hpp"

namespace bench {

namespace {

using weft::Axis;
using weft::Rect;

constexpr Index padding_bytes = 64;

/// Which part of a whole matrix each rank has before the operation and after it.
struct Division {
  weft::Shape whole;
  std::optional<Axis> before, after;
  int ranks;
  Index padding;

  [[nodiscard]] Rect part(std::optional<Axis> axis, int rank) const {
    return axis ? shard(whole, *axis, rank, ranks) : all_of(whole);
  }
  [[nodiscard]] Index stride(const Rect& held) const { return held.columns + padding; }
  /// Where `rect` begins in the buffer of `held`.
  [[nodiscard]] Index offset(const Rect& rect, const Rect& held) const {
    return (rect.row - held.row) * stride(held) + rect.column - held.column;
  }
};

Division divide(const Context& context, Index rows, Axis axis) {
  const Config& config = context.config;
  Division division{
      {rows, config.columns}, {}, {}, context.comm.size(), padding_bytes / size_of(config.type)};
  if (config.has(Kind::deals)) division.after = axis;
  if (config.has(Kind::collects)) division.before = division.after ? other(axis) : axis;
  if (division.before && division.after) division.whole.rows *= division.ranks;
  return division;
}

std::vector<Piece> pieces_of(const Division& division, const Rect& out) {
  std::vector<Piece> pieces;
  for (int sender = 0; sender < (division.before ? division.ranks : 1); ++sender) {
    const Rect in = division.part(division.before, sender);
    const Rect shared = intersect(in, out);
    pieces.push_back({shared.shape(), division.offset(shared, out), division.stride(out),
                      division.before ? sender : division.ranks, division.offset(shared, in),
                      division.stride(in)});
  }
  return pieces;
}

Operation operation_of(const Context& context, const Division& division, Axis axis) {
  const Traffic traffic = traffic_of(context, 0);
  const Rect from = division.part(division.before, traffic.rank);
  const Rect to = division.part(division.after, traffic.rank);
  return [=, op = traffic.reduction(), &comm = context.comm, stream = context.stream](
             const void* send, void* recv) {
    const weft::ConstMatrix in{send, traffic.type, from.rows, from.columns, division.stride(from)};
    const weft::Matrix out{recv, traffic.type, to.rows, to.columns, division.stride(to)};
    switch (traffic.collective) {
      case Collective::all_reduce: return all_reduce(in, out, op, comm, stream);
      case Collective::all_gather: return all_gather(in, out, axis, comm, stream);
      case Collective::reduce_scatter: return reduce_scatter(in, out, axis, op, comm, stream);
      default: return all_to_all(in, out, axis, comm, stream);
    }
  };
}

}  // namespace

Workload strided_workload(const Context& context, std::size_t bytes) {
  const Config& config = context.config;
  const Index element = size_of(config.type);
  const Index rows = static_cast<Index>(bytes) / element / config.columns;
  const Axis axis = config.axis.value_or(Axis::columns);
  const Division division = divide(context, rows, axis);
  const Index elements = rows * config.columns;
  const int blocks = config.has(Kind::deals | Kind::collects) ? division.ranks : 1;
  Workload workload{
      .count = static_cast<std::size_t>(elements / blocks),
      .bytes = static_cast<std::size_t>(elements * element),
      .pieces = pieces_of(division, division.part(division.after, context.comm.rank())),
      .run = operation_of(context, division, axis)};
  for (const std::optional<Axis> along : {division.before, division.after}) {
    const Rect largest = division.part(along, 0);
    workload.touched += largest.shape().elements() * element;
    workload.footprint = std::max<std::size_t>(workload.footprint,
                                               largest.rows * division.stride(largest) * element);
  }
  return workload;
}

}  // namespace bench
