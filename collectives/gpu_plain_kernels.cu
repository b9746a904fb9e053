#include <algorithm>

#include "collectives/bulk_kernel.hpp"
#include "collectives/kernels.hpp"
#include "collectives/message_kernel.hpp"
#include "collectives/packet_batches.hpp"
#include "collectives/packet_kernel.hpp"
#include "collectives/relay_kernel.hpp"
#include "collectives/short_messages.hpp"
#include "weft/device/gpu_launch.hpp"

namespace weft {

namespace {

using namespace device;

static_assert(Machine{Backend::cuda}.pack_bytes() == pack_bytes);

/// A lane of packets has one load in flight, so there are as many as a block may have.
using PacketTeam = BlockTeam<1024>;

/// As many as fit the 4 KiB of parameters that every GPU takes, and CUDA's 32 KiB.
constexpr int few_calls = 16;
constexpr int many_calls = vendor::backend == Backend::cuda ? 128 : few_calls;

/// A list that is longer than this is first copied to the mailbox, this many at a time.
constexpr int few_messages = 16;
constexpr int many_messages = vendor::backend == Backend::cuda ? 256 : 60;

struct MessageLaunch {
  MessageJob job;
  const Message* list;  ///< Null if the messages are here.
  std::array<Message, few_messages> messages;
};

struct Deposit {
  Message* list;
  int count;
  std::array<Message, many_messages> messages;
};

/// Shared memory cannot have a constructor.
template <class T>
struct alignas(T) Uninitialised {
  std::array<std::byte, sizeof(T)> bytes;

  WEFT_DEVICE T& get() { return *reinterpret_cast<T*>(this); }
};

WEFT_DEVICE int team_index() { return static_cast<int>(blockIdx.x); }

/// Too large for static shared memory.
WEFT_DEVICE PacketScratch& packet_scratch() {
  extern __shared__ PacketScratch dynamic[];  // NOLINT
  return dynamic[0];
}

/// Out of line, so that jobs of all capacities share the code.
__device__ __attribute__((noinline)) void run_batch(const Peers& peers, PacketItems items) {
  run_packets<AnyReduction>(PacketTeam{}, team_index(), peers, items, packet_scratch());
}

template <int Capacity>
__global__ void __launch_bounds__(PacketTeam::lanes)
    batch_kernel(WEFT_GRID_CONSTANT PacketJob<Capacity> job) {
  await_previous_kernel();
  run_batch(job.peers, job.view());
}

template <class Arithmetic>
__global__ void __launch_bounds__(PacketTeam::lanes, 1)
    packet_kernel(WEFT_GRID_CONSTANT PacketJob<1> job) {
  await_previous_kernel();
  run_packets<Arithmetic>(PacketTeam{}, team_index(), job.peers, job.view(), packet_scratch());
}

/// The one list of instantiations for a lone call.
auto kernel_for(bool copies, Op op, Type type) {
  if (copies) return packet_kernel<NoReduction>;
  if (op == Op::sum && type == Type::fp32) return packet_kernel<float>;
  if (op == Op::sum && type == Type::bf16) return packet_kernel<bf16>;
  if (op == Op::sum && type == Type::fp16) return packet_kernel<fp16>;
  return packet_kernel<AnyReduction>;
}

auto kernel_for(const PacketJob<1>& job) {
  const PacketCall& lone = job.calls[0];
  const Op op = lone.call.reduction.op;
  if (lone.kind >= PacketCall::relay || op == Op::premultiplied_sum)
    return packet_kernel<AnyReduction>;
  return kernel_for(lone.kind == PacketCall::copy, op, lone.call.type);
}

template <int Capacity>
auto kernel_for(const PacketJob<Capacity>& /*job*/) {
  return batch_kernel<Capacity>;
}

__global__ void __launch_bounds__(WholeTeam::lanes) bulk_kernel(WEFT_GRID_CONSTANT BulkJob job) {
  __shared__ Uninitialised<BulkExchange<WholeTeam>::Shared> shared;
  await_previous_kernel();
  BulkExchange(WholeTeam{}, team_index(), job, shared.get()).run();
}

__global__ void __launch_bounds__(WholeTeam::lanes) relay_kernel(WEFT_GRID_CONSTANT RelayJob job) {
  await_previous_kernel();
  Relay(WholeTeam{}, team_index(), job).run();
}

template <bool Serves>
__global__ void __launch_bounds__(WholeTeam::lanes)
    message_kernel(WEFT_GRID_CONSTANT MessageLaunch launch) {
  using Exchange = MessageExchange<WholeTeam, Serves>;
  __shared__ Uninitialised<typename Exchange::Shared> shared;
  await_previous_kernel();
  const Message* messages = launch.list != nullptr ? launch.list : launch.messages.data();
  Exchange(WholeTeam{}, {launch.job, messages, team_index()}, shared.get()).run();
}

__global__ void __launch_bounds__(WholeTeam::lanes)
    short_message_kernel(WEFT_GRID_CONSTANT MessageLaunch launch) {
  await_previous_kernel();
  run_short_messages(WholeTeam{}, {launch.job, launch.messages.data(), team_index()});
}

__global__ void __launch_bounds__(WholeTeam::lanes)
    deposit_kernel(WEFT_GRID_CONSTANT Deposit deposit) {
  await_previous_kernel();
  share_out(WholeTeam{}, deposit.count, [&](int i) { deposit.list[i] = deposit.messages[i]; });
}

class GpuKernels final : public PlainKernels {
 public:
  explicit GpuKernels(bool overlaps) : overlaps_(overlaps) {}

  void launch(const Peers& peers, std::span<const PacketCall> calls, Stream stream) const override {
    launch_in_batches<few_calls, many_calls>(peers, calls, [&](const auto& job) {
      launch_kernel(kernel_for(job), job,
                    {job.teams, PacketTeam::lanes, sizeof(PacketScratch), overlaps_}, stream);
    });
  }

  void launch(const BulkJob& job, Stream stream) const override {
    launch_kernel(bulk_kernel, job, grid(job.teams), stream);
  }

  void launch(const RelayJob& job, Stream stream) const override {
    launch_kernel(relay_kernel, job, grid(job.teams), stream);
  }

  void launch(const MessageJob& job, std::span<const Message> messages,
              Stream stream) const override {
    MessageLaunch launch{job, nullptr, {}};
    if (messages.size() <= few_messages) {
      std::ranges::copy(messages, launch.messages.begin());
    } else {
      launch.list = deposit(job.peers, messages, stream);
    }
    static_assert(Crew<WholeTeam>::per_team <= few_messages);
    const bool is_short = are_short(job, messages, Crew<WholeTeam>::per_team);
    const auto general = job.servers > 0 ? message_kernel<true> : message_kernel<false>;
    launch_kernel(is_short ? short_message_kernel : general, launch, grid(job.teams), stream);
  }

 private:
  [[nodiscard]] Grid grid(int teams) const { return {teams, WholeTeam::lanes, 0, overlaps_}; }

  /// By kernels, whose parameters a graph keeps, and not by a copy from memory that must live on.
  [[nodiscard]] Message* deposit(const Peers& peers, std::span<const Message> messages,
                                 Stream stream) const {
    auto* const list = reinterpret_cast<Message*>(peers.home + Mailboxes::list_offset());
    for (std::size_t done = 0; done < messages.size(); done += many_messages) {
      const auto count = std::min<std::size_t>(many_messages, messages.size() - done);
      Deposit some{list + done, static_cast<int>(count), {}};
      std::ranges::copy(messages.subspan(done, count), some.messages.begin());
      launch_kernel(deposit_kernel, some, grid(1), stream);
    }
    return list;
  }

  bool overlaps_;
};

}  // namespace

const PlainKernels& load_gpu_plain_kernels(const DeviceInfo& gpu) {
  const auto load = [&](auto kernel) { allow_shared_memory(kernel, gpu.team_memory_bytes); };
  load(packet_kernel<NoReduction>);
  for (int type = 0; type < type_count; ++type)
    load(kernel_for(false, Op::sum, static_cast<Type>(type)));
  load(batch_kernel<few_calls>);
  load(batch_kernel<many_calls>);
  load_kernel(bulk_kernel);
  load_kernel(relay_kernel);
  load_kernel(message_kernel<false>);
  load_kernel(message_kernel<true>);
  load_kernel(short_message_kernel);
  static const GpuKernels in_turn(false);
  static const GpuKernels overlapping(true);
  // It is the architecture of the code that says whether await_previous_kernel is there.
  const bool waits =
      load_kernel(deposit_kernel).ptxVersion >= 90 && vendor::backend == Backend::cuda;
  return waits ? overlapping : in_turn;
}

}  // namespace weft
