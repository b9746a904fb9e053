// The collectives on flat buffers.

#include <cstdint>
#include <optional>

#include "collectives/plain_request.hpp"
#include "collectives/submit.hpp"
#include "weft/collectives.hpp"

namespace weft {

namespace {

/// Which buffers hold a block for each rank.
enum Blocked { neither = 0, in_send = 1, in_recv = 2, in_both = in_send | in_recv };

struct Flat {
  std::string_view name;
  Blocked blocked;
  const void* send;
  void* recv;
  std::size_t count;
  Type type;
  const Reduction* reduction = nullptr;
  std::optional<int> source{};
  std::optional<int> destination{};
};

void run(const Flat& flat, Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  const Arguments check(flat.name, state);
  const Index bytes = check.bytes_of("count", flat.count, flat.type);
  const std::optional<int> root = flat.source ? flat.source : flat.destination;
  if (root) check.rank("root", *root);

  const Index ranks = state.size();
  Traffic traffic{
      .rows = Cut::none(1),
      .bytes = Cut::none(bytes),
      .ranks = static_cast<std::int16_t>(ranks),
      .source = static_cast<std::int16_t>(flat.source.value_or(Traffic::everyone)),
      .destination = static_cast<std::int16_t>(flat.destination.value_or(Traffic::everyone)),
      .reduces = flat.reduction != nullptr};
  if ((flat.blocked & in_send) != 0) traffic.bytes = {ranks * bytes, bytes, Cut::receiver};
  if ((flat.blocked & in_recv) != 0) traffic.rows = {ranks, 1, Cut::sender};
  const Reduction reduction = traffic.reduces ? *flat.reduction : Reduction();
  const Call description{.name = flat.name,
                         .variant = traffic.reduces ? to_string(reduction.op) : "",
                         .type = flat.type,
                         .shape = {1, static_cast<Index>(flat.count)},
                         .root = root};
  submit(state, {description, traffic, {flat.send}, {flat.recv, bytes}, reduction}, stream);
}

}  // namespace

void all_reduce(const void* send, void* recv, std::size_t count, Type type,
                const Reduction& reduction, Communicator& comm, Stream stream) {
  run({"all_reduce", neither, send, recv, count, type, &reduction}, comm, stream);
}

void reduce(const void* send, void* recv, std::size_t count, Type type, const Reduction& reduction,
            int root, Communicator& comm, Stream stream) {
  run({"reduce", neither, send, recv, count, type, &reduction, {}, root}, comm, stream);
}

void reduce_scatter(const void* send, void* recv, std::size_t count, Type type,
                    const Reduction& reduction, Communicator& comm, Stream stream) {
  run({"reduce_scatter", in_send, send, recv, count, type, &reduction}, comm, stream);
}

void all_gather(const void* send, void* recv, std::size_t count, Type type, Communicator& comm,
                Stream stream) {
  run({"all_gather", in_recv, send, recv, count, type}, comm, stream);
}

void gather(const void* send, void* recv, std::size_t count, Type type, int root,
            Communicator& comm, Stream stream) {
  run({"gather", in_recv, send, recv, count, type, nullptr, {}, root}, comm, stream);
}

void broadcast(const void* send, void* recv, std::size_t count, Type type, int root,
               Communicator& comm, Stream stream) {
  run({"broadcast", neither, send, recv, count, type, nullptr, root}, comm, stream);
}

void scatter(const void* send, void* recv, std::size_t count, Type type, int root,
             Communicator& comm, Stream stream) {
  run({"scatter", in_send, send, recv, count, type, nullptr, root}, comm, stream);
}

void all_to_all(const void* send, void* recv, std::size_t count, Type type, Communicator& comm,
                Stream stream) {
  run({"all_to_all", in_both, send, recv, count, type}, comm, stream);
}

void barrier(Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  submit(state, Collective{.description = {"barrier"}, .is_barrier = true}, stream);
}

}  // namespace weft
