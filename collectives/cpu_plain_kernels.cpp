#include <memory>

#include "collectives/bulk_kernel.hpp"
#include "collectives/kernels.hpp"
#include "collectives/message_kernel.hpp"
#include "collectives/packet_batches.hpp"
#include "collectives/packet_kernel.hpp"
#include "collectives/relay_kernel.hpp"
#include "collectives/short_messages.hpp"
#include "weft/device/cpu_launch.hpp"

namespace weft {

namespace {

using namespace device;

static_assert(Machine{Backend::cpu}.pack_bytes() == pack_bytes);

void launch_packets(const Peers& peers, const PacketItems& items) {
  launch_on_cpu<Vectors::baseline>(items.teams, [&](int team) {
    thread_local const auto scratch = std::make_unique_for_overwrite<PacketScratch>();
    run_packets<AnyReduction>(WholeTeam{}, team, peers, items, *scratch);
  });
}

template <bool Serves>
void exchange_messages(const Queue::Context& context) {
  thread_local typename MessageExchange<WholeTeam, Serves>::Shared shared;
  MessageExchange<WholeTeam, Serves>({}, context, shared).run();
}

class CpuKernels final : public PlainKernels {
 public:
  void launch(const Peers& peers, std::span<const PacketCall> calls,
              Stream /*stream*/) const override {
    launch_in_batches<8, 64>(peers, calls,
                             [&](const auto& job) { launch_packets(peers, job.view()); });
  }

  void launch(const BulkJob& job, Stream /*stream*/) const override {
    launch_on_cpu(job.teams, [&](int team) {
      thread_local BulkExchange<WholeTeam>::Shared shared;
      BulkExchange(WholeTeam{}, team, job, shared).run();
    });
  }

  void launch(const RelayJob& job, Stream /*stream*/) const override {
    launch_on_cpu(job.teams, [&](int team) { Relay(WholeTeam{}, team, job).run(); });
  }

  void launch(const MessageJob& job, std::span<const Message> messages,
              Stream /*stream*/) const override {
    launch_on_cpu<Vectors::baseline>(job.teams, [&](int team) {
      const Queue::Context context{job, messages.data(), team};
      if (are_short(job, messages, 1)) return run_short_messages(WholeTeam{}, context);
      job.servers > 0 ? exchange_messages<true>(context) : exchange_messages<false>(context);
    });
  }
};

}  // namespace

const PlainKernels& cpu_plain_kernels() {
  static const CpuKernels kernels;
  return kernels;
}

}  // namespace weft
