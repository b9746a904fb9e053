#include <cstdint>

#include "collectives/arguments.hpp"
#include "collectives/kernels.hpp"
#include "collectives/plan.hpp"
#include "src/log.hpp"
#include "weft/collectives.hpp"

namespace weft {

namespace {

constexpr std::size_t max_count = 1ULL << 48;
/// Peers read an input in place only if its packs are aligned, on any back end.
constexpr Index in_place_alignment = 64;

struct Request {
  std::string_view name;
  PlainJob::Kind kind;
  const void* send = nullptr;
  void* recv = nullptr;
  std::size_t count = 0;
  Type type = Type::uint8;
  Op op = Op::sum;
};

PlainJob make_job(const Request& request, const detail::State& state) {
  const Arguments check(request.name, state);
  check.require(static_cast<unsigned>(request.type) < type_count, "type is not a weft::Type");
  check.require(request.op >= Op::sum && request.op <= Op::max, "op is not a weft::Op");
  check.require(request.count <= max_count, "count is ", request.count, "; the limit is 2^48");

  const int ranks = state.peers.size;
  const bool reduces = request.kind == PlainJob::all_reduce;
  const bool deals = request.kind == PlainJob::all_to_all;
  const Index bytes = static_cast<Index>(request.count) * size_of(request.type);
  const Span send{request.send, 0, deals ? ranks * bytes : bytes};
  const Span recv{request.recv, 0, reduces ? bytes : ranks * bytes};
  const device::HeapAddress in = check.memory("send", send);
  const device::HeapAddress out = check.memory("recv", recv);
  auto* const output = static_cast<std::byte*>(request.recv);
  if (send.overlaps(recv)) {
    check.require(!deals, "send and recv overlap");
    check.require(request.send == output + (reduces ? 0 : state.peers.rank * bytes),
                  "send and recv overlap, but in place means send == recv",
                  reduces ? "" : " + rank * count");
  }

  const int unit = reduces ? size_of(request.type) : 1;
  const ChunkPlan plan = plan_chunks(state.machine, bytes, reduces ? ranks : 1);
  const Call call{
      request.name, reduces ? to_string(request.op) : "", request.type,
      request.kind == PlainJob::barrier ? Shape{} : Shape{1, static_cast<Index>(request.count)}};
  if (logs(LogLevel::debug)) {
    log(LogLevel::debug, "rank ", state.peers.rank, ": ", call.describe(), ": chunks of ",
        plan.chunk_bytes, " bytes, ", plan.teams, " teams");
  }
  return {.kind = request.kind,
          .exchange = {.peers = state.peers,
                       .signature = state.watchdog->record(call),
                       .out = {output, bytes, unit, unit, out},
                       .in = in.offset % in_place_alignment == 0 ? in : device::HeapAddress{},
                       .parcel = {1, plan.chunk_bytes / unit}},
          .send = static_cast<const std::byte*>(request.send),
          .count = bytes / unit,
          .teams = plan.teams,
          .type = request.type,
          .op = request.op};
}

void run(const Request& request, Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  const PlainJob job = make_job(request, state);
  const Kernels& kernels = kernels_for(state.device->info());
  launch_collective(state, stream, [&] { kernels.launch(job, stream); });
}

}  // namespace

void all_reduce(const void* send, void* recv, std::size_t count, Type type,
                const Reduction& reduction, Communicator& comm, Stream stream) {
  run({"all_reduce", PlainJob::all_reduce, send, recv, count, type, reduction.op}, comm, stream);
}

void all_gather(const void* send, void* recv, std::size_t count, Type type, Communicator& comm,
                Stream stream) {
  run({"all_gather", PlainJob::all_gather, send, recv, count, type}, comm, stream);
}

void all_to_all(const void* send, void* recv, std::size_t count, Type type, Communicator& comm,
                Stream stream) {
  run({"all_to_all", PlainJob::all_to_all, send, recv, count, type}, comm, stream);
}

void barrier(Communicator& comm, Stream stream) {
  run({"barrier", PlainJob::barrier}, comm, stream);
}

}  // namespace weft
