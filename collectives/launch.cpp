#include "collectives/launch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "collectives/crossing.hpp"
#include "collectives/kernels.hpp"
#include "collectives/pathfinder.hpp"
#include "src/log.hpp"

namespace weft {

namespace {

/// Which team takes a call depends on its group, so ranks must agree on that too.
PlainCall signed_call(detail::State& state, const Collective& collective, int group_size) {
  Call description = collective.description;
  description.group_size = group_size;
  if (logs(LogLevel::debug)) {
    log(LogLevel::debug, "rank ", state.rank(), ": ", description.describe(), ": ",
        state.spans_hosts() ? "across hosts" : to_string(collective.plan));
  }
  PlainCall call = collective.call;
  call.signature = state.watchdog->record(description);
  return call;
}

bool is_in_place(const Traffic& traffic, const PlainCall& call, int rank) {
  const int place = traffic.place(rank);
  return !traffic.reduces && traffic.sends(rank) && call.sent.at(place) == call.received.at(place);
}

PacketCall::Kind kind_of(const Collective& collective, int rank) {
  const Traffic& traffic = collective.plan.traffic;
  if (collective.is_barrier) return PacketCall::barrier;
  if (collective.plan.depth == 0) return PacketCall::copy;
  if (traffic.relayed) return traffic.reduces ? PacketCall::reduce_and_relay : PacketCall::relay;
  return traffic.reduces && traffic.receives(rank) ? PacketCall::reduce : PacketCall::copy;
}

PacketCall packet_call(const detail::State& state, const PlainCall& call,
                       const Collective& collective) {
  const PlainPlan& plan = collective.plan;
  const Traffic& traffic = plan.traffic;
  const int rank = state.peers.rank;
  const auto ranks = [&](int one, bool wanted, bool with_self) {
    const device::RankSet all =
        one >= 0 ? device::only(one) : device::first_ranks(state.peers.size);
    return wanted && plan.depth > 0 ? all & ~(with_self ? 0 : device::only(rank)) : 0;
  };
  const Shape block = traffic.largest_block();
  const bool relayed = traffic.relayed;
  return {.call = call,
          .posts_to =
              ranks(relayed ? Traffic::everyone : traffic.destination, traffic.sends(rank), false),
          .takes_from = ranks(traffic.source, relayed || traffic.receives(rank),
                              relayed || !is_in_place(traffic, call, rank)),
          .relays_to = ranks(traffic.destination, true, true),
          .packs_per_row = block.rows > 1 ? static_cast<int>(ceil_div<Index>(
                                                block.columns, state.machine.pack_bytes()))
                                          : 0,
          .depth_bits = plan.depth > 0 ? std::countr_zero<unsigned>(plan.depth) : 0,
          .items = plan.teams,
          .first_item = 0,
          .kind = kind_of(collective, rank)};
}

BulkJob bulk_job(const device::Peers& peers, const PlainCall& call, const Collective& collective) {
  const PlainPlan& plan = collective.plan;
  const bool direct = plan.protocol == Protocol::direct;
  BulkJob job;
  job.peers = peers;
  job.traffic = plan.traffic;
  job.call = call;
  job.published = direct ? collective.buffers : BulkJob::Published{};
  job.teams = plan.teams;
  job.declares = direct || call.reduction.op == Op::premultiplied_sum;
  job.streams_output = plan.streams_output;
  const bool input_open = job.published.in.valid() || !plan.traffic.sends(peers.rank);
  const bool output_open = job.published.out.valid() || !plan.traffic.receives(peers.rank);
  for (const bool inputs : {false, true}) {
    for (const bool outputs : {false, true}) {
      if ((inputs && !input_open) || (outputs && !output_open)) continue;
      find_path(plan, peers.rank, {inputs, outputs}, is_in_place(plan.traffic, call, peers.rank),
                job.itineraries.at(BulkJob::choice(inputs, outputs)));
    }
  }
  return job;
}

int teams_for(const Striping& striping, const Message& message) {
  if (message.counts != nullptr) return striping.teams;
  return static_cast<int>(ceil_div(message.bytes, striping.stripe_bytes(message.bytes)));
}

}  // namespace

void launch_collectives(detail::State& state, std::span<const Collective> collectives,
                        Stream stream) {
  const PlainKernels& kernels = kernels_for(state.device->info()).plain;
  const auto sign = [&](const Collective& collective) {
    return signed_call(state, collective, static_cast<int>(collectives.size()));
  };
  if (state.spans_hosts()) {
    std::vector<PlainCall> calls(collectives.size());
    std::ranges::transform(collectives, calls.begin(), sign);
    return launch_collective(state, stream,
                             [&] { launch_across_hosts(state, collectives, calls, stream); });
  }
  const auto is_small = [](const Collective& one) {
    return one.plan.protocol == Protocol::packets;
  };
  thread_local std::vector<PacketCall> small;
  small.clear();
  for (const Collective& collective : collectives) {
    if (is_small(collective)) small.push_back(packet_call(state, sign(collective), collective));
  }
  launch_collective(state, stream, [&] {
    kernels.launch(state.peers, small, stream);
    for (const Collective& collective : collectives) {
      if (is_small(collective)) continue;
      kernels.launch(bulk_job(state.peers, sign(collective), collective), stream);
    }
  });
}

void check_messages(const detail::State& state, std::span<const Message> messages) {
  if (messages.size() > max_messages) {
    fail(ErrorCode::invalid_argument, "a group has ", messages.size(),
         " sends and receives on one communicator, but may have at most ", max_messages);
  }
  const int rank = state.rank();
  const auto count = [&](Direction direction) {
    return std::ranges::count(messages, 2 * rank + direction, &Message::queue);
  };
  if (count(outward) != count(inward)) {
    fail(ErrorCode::invalid_argument, "rank ", rank, " has ", count(outward), " sends to and ",
         count(inward), " receives from itself; each needs the other in the same group");
  }
}

void launch_messages(detail::State& state, std::span<const Message> messages, Stream stream) {
  thread_local std::vector<Message> local;
  thread_local std::vector<Message> remote;
  remote.clear();
  if (state.spans_hosts()) {
    local.clear();
    const Hosts& hosts = state.mesh->hosts();
    for (const Message& message : messages) {
      if (hosts.together(state.rank(), message.peer)) {
        local.emplace_back(message).peer = hosts.place_of(message.peer);
      } else {
        remote.push_back(message);
      }
    }
    messages = local;
  }

  MessageJob job{state.peers, plan_stripes(state.machine), 1, {}};
  for (const Message& message : messages) {
    job.teams = std::max(job.teams, teams_for(job.striping, message));
    ++job.first_of_queue.at(message.queue() + 1);
  }
  const auto firsts = std::span(job.first_of_queue).first(2 * state.peers.size + 1);
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());

  thread_local std::vector<Message> sorted;
  sorted.resize(messages.size());
  auto next = job.first_of_queue;
  for (const Message& message : messages) sorted[next.at(message.queue())++] = message;
  const PlainKernels& kernels = kernels_for(state.device->info()).plain;
  launch_collective(state, stream, [&] {
    if (!remote.empty()) post_messages(state, remote, job, stream);
    kernels.launch(job, sorted, stream);
  });
}

}  // namespace weft
