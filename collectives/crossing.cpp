#include "collectives/crossing.hpp"

#include <algorithm>

#include "collectives/convoy.hpp"
#include "collectives/trip_writer.hpp"

namespace weft {

namespace {

/// A rank's blocks for or from each peer; or its only one.
std::vector<Matrix> blocks_of(const Traffic& traffic, const Fan& fan, Cut::By cut_by) {
  const int count = traffic.is_cut_by(cut_by) ? traffic.ranks : 1;
  std::vector<Matrix> blocks;
  blocks.reserve(count);
  for (int peer = 0; peer < count; ++peer) {
    const Shape shape = fan.shape(peer, peer == count - 1);
    blocks.push_back(shape.empty()
                         ? Matrix{.type = Type::uint8}
                         : Matrix{fan.at(peer), Type::uint8, shape.rows, shape.columns, fan.pitch});
  }
  return blocks;
}

/// Leaves only the block of the root, if there is one; or none, unless this rank `takes_part`.
void restrict_to(std::vector<Matrix>& blocks, int root, bool takes_part, int ranks) {
  const Matrix none{.type = Type::uint8};
  if (!takes_part) {
    blocks = {none};
  } else if (root != Traffic::everyone) {
    const Matrix block = blocks.front();
    blocks.assign(ranks, none);
    blocks[root] = block;
  }
}

Cargo cargo_of(const Traffic& traffic, const PlainCall& call, int rank) {
  const bool gathers = traffic.is_cut_by(Cut::sender);
  const bool scatters = traffic.is_cut_by(Cut::receiver);
  const bool has_root = traffic.source >= 0 || traffic.destination >= 0;
  Cargo cargo{.form = Cargo::paired,
              .largest = traffic.largest_block(),
              .sent = blocks_of(traffic, call.sent, Cut::receiver),
              .received = blocks_of(traffic, call.received, Cut::sender),
              .type = call.type,
              .reduction = call.reduction,
              .signature = call.signature};
  if (!gathers && !scatters) {
    cargo.form = Cargo::whole;
    if (traffic.source >= 0) cargo.source = traffic.source;
    if (traffic.destination >= 0) cargo.destination = traffic.destination;
  } else if (gathers != scatters && !has_root) {
    cargo.form = gathers ? Cargo::gathered : Cargo::scattered;
  }
  const bool in_pairs = cargo.form == Cargo::paired;
  restrict_to(cargo.sent, in_pairs ? traffic.destination : Traffic::everyone, traffic.sends(rank),
              traffic.ranks);
  restrict_to(cargo.received, in_pairs ? traffic.source : Traffic::everyone, traffic.receives(rank),
              traffic.ranks);
  return cargo;
}

/// An all-reduce of a byte that nobody cares about.
Cargo barrier_cargo(const device::Peers& peers, std::uint32_t signature) {
  const Matrix byte = TripWriter::flat(peers.home + peers.mailboxes.porch_offset(), 1);
  return {.form = Cargo::whole,
          .largest = {1, 1},
          .sent = {byte},
          .received = {byte},
          .signature = signature};
}

}  // namespace

void launch_across_hosts(detail::State& state, std::span<const Collective> collectives,
                         std::span<const PlainCall> signed_calls, Stream stream) {
  Convoy convoy(state, stream, state.machine.teams);
  for (std::size_t i = 0; i < collectives.size(); ++i) {
    const PlainCall& call = signed_calls[i];
    convoy.add(collectives[i].is_barrier
                   ? barrier_cargo(state.peers, call.signature)
                   : cargo_of(collectives[i].plan.traffic, call, state.rank()));
  }
  convoy.finish();
}

void post_messages(detail::State& state, std::span<const Message> remote, MessageJob& job,
                   Stream stream) {
  using device::Order;
  job.desk = state.depot.desks;
  job.servers = std::min(state.machine.teams, device::Desk::most_servers);
  job.teams = std::max(job.teams, job.servers);
  job.remote_signature = remote.front().signature;

  RelayLauncher launcher(state, stream);
  launcher.enter({job.remote_signature, 1});
  for (const Message& message : remote) {
    launcher.post(
        {message, message.direction == outward ? Order::send_message : Order::receive_message});
  }
  launcher.post(TripWriter::posting(Order::serve, 0, nullptr, job.servers));
  launcher.flush();
}

}  // namespace weft
