// The collectives on matrices.

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "collectives/plain_request.hpp"
#include "weft/collectives.hpp"

namespace weft {

namespace {

struct Strided {
  std::string_view name;
  const ConstMatrix& send;
  ConstMatrix recv;
  std::optional<Axis> sent;      ///< Along which `send` is a shard of the whole,
  std::optional<Axis> received;  ///< and `recv`.
  const Reduction* reduction = nullptr;
};

void check_view(std::string_view name, const ConstMatrix& matrix, const Arguments& check) {
  check.extents(name, matrix);
  check.require(
      matrix.columns == 0 || matrix.rows <= static_cast<Index>(max_count) / matrix.columns, name,
      " is ", matrix.shape(), "; the limit is 2^48 elements");
  check.require(has_contiguous_rows(matrix), name, " has a column stride of ", matrix.column_stride,
                "; rows must be contiguous, so transpose column-major views");
}

Shape whole_of(const Strided& call) {
  const auto extent = [&](Axis axis) {
    return (call.sent == axis ? call.recv : call.send).shape().along(axis);
  };
  return {extent(Axis::rows), extent(Axis::columns)};
}

void run(const Strided& call, Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  const Arguments check(call.name, state);
  const Index unit = check.bytes_of("an element", 1, call.send.type);
  check.require(call.recv.type == call.send.type, "recv is ", to_string(call.recv.type),
                ", but send is ", to_string(call.send.type));
  check_view("send", call.send, check);
  check_view("recv", call.recv, check);
  check.apart("recv", call.recv);

  const int rank = state.rank();
  const int ranks = state.size();
  const Shape whole = whole_of(call);
  const auto check_shape = [&](const char* name, Shape shape, std::optional<Axis> axis) {
    const Shape expected = axis ? shard(whole, *axis, rank, ranks).shape() : whole;
    check.require(shape == expected, name, " is ", shape, ", but of a whole of ", whole, ", rank ",
                  rank, " has ", expected, " (send is ", call.send.shape(), ", recv is ",
                  call.recv.shape(), ")");
  };
  check_shape("send", call.send.shape(), call.sent);
  check_shape("recv", call.recv.shape(), call.received);

  const auto cut = [&](Axis axis, Index scale) {
    const Index extent = whole.along(axis);
    if (call.sent != axis && call.received != axis) return Cut::none(extent * scale);
    return Cut{extent * scale, shard(extent, 0, ranks).count * scale,
               call.sent == axis ? Cut::sender : Cut::receiver};
  };
  const Traffic traffic{.rows = cut(Axis::rows, 1),
                        .bytes = cut(Axis::columns, unit),
                        .ranks = static_cast<std::int16_t>(ranks),
                        .reduces = call.reduction != nullptr};
  const Reduction reduction = traffic.reduces ? *call.reduction : Reduction();
  const Call description{.name = call.name,
                         .variant = traffic.reduces ? to_string(reduction.op) : "",
                         .type = call.send.type,
                         .shape = whole,
                         .axis = call.received ? call.received : call.sent};
  submit(state,
         {description,
          traffic,
          {call.send.data, call.send.row_stride * unit},
          {call.recv.data, call.recv.row_stride * unit},
          reduction},
         stream);
}

}  // namespace

void all_reduce(const ConstMatrix& send, const Matrix& recv, const Reduction& reduction,
                Communicator& comm, Stream stream) {
  run({"all_reduce", send, recv, {}, {}, &reduction}, comm, stream);
}

void reduce_scatter(const ConstMatrix& send, const Matrix& recv, Axis axis,
                    const Reduction& reduction, Communicator& comm, Stream stream) {
  run({"reduce_scatter", send, recv, {}, axis, &reduction}, comm, stream);
}

void all_gather(const ConstMatrix& send, const Matrix& recv, Axis axis, Communicator& comm,
                Stream stream) {
  run({"all_gather", send, recv, axis, {}}, comm, stream);
}

void all_to_all(const ConstMatrix& send, const Matrix& recv, Axis split, Communicator& comm,
                Stream stream) {
  run({"all_to_all", send, recv, other(split), split}, comm, stream);
}

}  // namespace weft
