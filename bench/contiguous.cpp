#include <memory>

#include "bench/workload.hpp"

namespace bench {

namespace {

Operation uneven_operation(const Context& context, const Traffic& traffic) {
  const std::vector<std::size_t> counts = traffic.counts();
  std::shared_ptr<void> on_device;
  if (context.config.device_counts) {
    const std::size_t bytes = std::span(counts).size_bytes();
    on_device = local_memory(context.comm, bytes);
    context.upload(counts.data(), on_device.get(), bytes);
  }
  return [=, &comm = context.comm, stream = context.stream](const void* send, void* recv) {
    const auto* first = on_device ? static_cast<std::size_t*>(on_device.get()) : counts.data();
    const weft::Blocks blocks{.counts = {first, counts.size()}, .on_device = on_device != nullptr};
    traffic.has(Kind::deals) ? all_to_all_v(send, blocks, recv, blocks, traffic.type, comm, stream)
                             : all_gather_v(send, recv, blocks, traffic.type, comm, stream);
  };
}

std::vector<Piece> pieces_of(const Traffic& traffic) {
  std::vector<Piece> pieces;
  if (traffic.has(Kind::to_root) && traffic.rank != traffic.root) return pieces;
  const auto add = [&](int block, int source) {
    Traffic sender = traffic;
    sender.rank = source;
    const auto count = static_cast<Index>(traffic.counts()[block]);
    const auto first = static_cast<Index>(traffic.offsets()[block]);
    const auto from = static_cast<Index>(sender.offsets()[traffic.rank]);
    pieces.push_back(
        {{1, count}, first, count, source, traffic.has(Kind::deals) ? from : 0, count});
  };
  if (traffic.has(Kind::collects)) {
    for (int peer = 0; peer < traffic.ranks; ++peer) add(peer, peer);
  } else if (traffic.has(Kind::reduces)) {
    add(0, traffic.ranks);
  } else {
    add(0, traffic.has(Kind::from_root) ? traffic.root : traffic.previous());
  }
  return pieces;
}

}  // namespace

Traffic traffic_of(const Context& context, std::size_t count) {
  const Config& config = context.config;
  const weft::Communicator& comm = context.comm;
  return {config.collective, config.type, count, comm.rank(), comm.size(), config.op, config.root};
}

Operation own_operation(const Context& context, const Traffic& traffic) {
  if (traffic.has(Kind::uneven)) return uneven_operation(context, traffic);
  return [t = traffic, op = traffic.reduction(), &comm = context.comm, stream = context.stream](
             const void* in, void* out) {
    switch (t.collective) {
      case Collective::all_reduce: return all_reduce(in, out, t.count, t.type, op, comm, stream);
      case Collective::all_gather: return all_gather(in, out, t.count, t.type, comm, stream);
      case Collective::reduce_scatter:
        return reduce_scatter(in, out, t.count, t.type, op, comm, stream);
      case Collective::all_to_all: return all_to_all(in, out, t.count, t.type, comm, stream);
      case Collective::broadcast: return broadcast(in, out, t.count, t.type, t.root, comm, stream);
      case Collective::reduce: return reduce(in, out, t.count, t.type, op, t.root, comm, stream);
      case Collective::gather: return gather(in, out, t.count, t.type, t.root, comm, stream);
      case Collective::scatter: return scatter(in, out, t.count, t.type, t.root, comm, stream);
      case Collective::send_recv:
        return weft::group([&] {
          send(in, t.count, t.type, t.next(), comm, stream);
          recv(out, t.count, t.type, t.previous(), comm, stream);
        });
      default: return barrier(comm, stream);
    }
  };
}

Workload contiguous_workload(const Context& context, std::size_t bytes) {
  const bool has_blocks = context.config.has(Kind::deals | Kind::collects);
  std::size_t block = has_blocks ? bytes / context.comm.size() : bytes;
  if (has_blocks && block > 16) block -= block % 16;  // Aligned, whatever the number of ranks.
  const Traffic traffic = traffic_of(context, block / size_of(context.config.type));
  return {.count = traffic.count,
          .bytes = traffic.bytes(has_blocks),
          .footprint = traffic.bytes(has_blocks),
          .touched = traffic.send_bytes() + traffic.recv_bytes(),
          .pieces = pieces_of(traffic),
          .run = own_operation(context, traffic)};
}

}  // namespace bench
