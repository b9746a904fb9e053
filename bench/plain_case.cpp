#include <algorithm>
#include <array>

#include "bench/gpu.hpp"
#include "bench/patterns.hpp"
#include "bench/rivals.hpp"

namespace bench {

namespace {

/// The operations of a group have buffers this far apart.
std::size_t pitch_of(std::size_t footprint) { return weft::round_up<std::size_t>(footprint, 256); }

Workload workload_of(const Context& context, std::size_t bytes) {
  return (context.config.columns > 0 ? strided_workload : contiguous_workload)(context, bytes);
}

void weft_group(const Work& calls) { weft::group(calls); }

/// The operation as many times as --agg asks, each on buffers of its own; a `group` is optional.
Work aggregate(const Context& context, const Operation& operation, const Buffers& buffers,
               std::size_t pitch, void (*group)(const Work&)) {
  const int times = context.config.aggregate;
  Work all = [=] {
    for (int i = 0; i < times; ++i) {
      operation(static_cast<const std::byte*>(buffers.send.get()) + i * pitch,
                static_cast<std::byte*>(buffers.recv.get()) + i * pitch);
    }
  };
  if (times == 1 || group == nullptr) return all;
  return [=] { group(all); };
}

std::vector<Piece> aggregate(const Config& config, const Workload& workload) {
  const Index pitch = static_cast<Index>(pitch_of(workload.footprint)) / size_of(config.type);
  std::vector<Piece> all;
  for (int i = 0; i < config.aggregate; ++i) {
    for (Piece piece : workload.pieces) {
      piece.first += i * pitch;
      piece.source_first += i * pitch;
      if (!piece.shape.empty()) all.push_back(piece);
    }
  }
  return all;
}

Result run_case(const Context& context, const Workload& workload, const Buffers& own) {
  const Config& config = context.config;
  const std::size_t pitch = pitch_of(workload.footprint);
  const Patterns patterns(context, config.aggregate * pitch, fresh_seed());
  patterns.fill(own.send.get());
  patterns.poison(own.recv.get());
  Contestants contestants{{"weft", aggregate(context, workload.run, own, pitch, weft_group)}};
  contestants["weft"]();
  Result result;
  result.bytes = workload.bytes;
  result.count = workload.count;
  result.wrong = sum_over_ranks(patterns.count_wrong(own.recv.get(), aggregate(config, workload)));

  for (const auto& [name, rival] : context.rivals.collectives) {
    if (config.columns > 0) break;
    const Operation operation = rival.prepare(traffic_of(context, workload.count));
    if (!operation) continue;
    patterns.fill(rival.buffers.send.get());
    contestants[name] = aggregate(context, operation, rival.buffers, pitch, rival.group);
  }
  if (config.peers && config.has(Kind::principal)) {
    const Operation copy = [&](const void* from, void* to) {
      weft::copy_bytes(from, to, workload.touched / 2, context.comm, context.stream);
    };
    contestants["copy"] = aggregate(context, copy, own, pitch, nullptr);
  }
  // The rate of the bus: every rank's copy engine moves the message's size over it, all one way
  // or else half each way.
  const bool uses_bus =
      on_gpu(context.comm) && hosts_of(context.comm) == 1 && !is_direct(context.comm);
  std::vector<std::byte> on_host(config.peers && uses_bus ? workload.bytes : 0);
  const auto pinned = on_host.empty() ? nullptr : pin(context.comm, on_host);
  if (pinned) {
    const auto over_bus = [&](bool inwards) {
      return [&, inwards] {
        const std::array<void*, 2> ends{own.recv.get(), on_host.data()};
        weft::copy_bytes(ends.at(inwards ? 1 : 0), ends.at(inwards ? 0 : 1), on_host.size(),
                         context.comm, context.stream);
      };
    };
    contestants["pcie"] = over_bus(true);
    contestants["pcie_duplex"] = over_bus(context.comm.rank() % 2 == 0);
  }
  Times times = race(context, contestants);
  for (auto& [name, us] : times) us /= config.aggregate;
  result.record(context, times);
  return result;
}

}  // namespace

std::size_t contiguous_buffer_bytes(const Config& config) {
  return config.sizes.empty() ? 0 : config.aggregate * pitch_of(config.sizes.back() + 1);
}

void run_plain_cases(const Context& context, const std::function<void(const Result&)>& report) {
  const Config& config = context.config;
  std::vector<Workload> workloads;
  std::size_t pitch = 0;
  for (const std::size_t bytes : config.sizes) {
    Workload workload = workload_of(context, bytes);
    if (workload.count == 0 && config.collective != Collective::barrier) continue;
    pitch = std::max(pitch, pitch_of(workload.footprint));
    workloads.push_back(std::move(workload));
  }
  const std::size_t bytes = config.aggregate * pitch;
  const Buffers own{share(context.allocate(bytes)), share(context.allocate(bytes))};
  for (const Workload& workload : workloads) report(run_case(context, workload, own));
}

}  // namespace bench
