#include <algorithm>

#include "collectives/bulk_kernel.hpp"
#include "collectives/gpu_launch.hpp"
#include "collectives/kernels.hpp"
#include "collectives/message_kernel.hpp"
#include "collectives/packet_batches.hpp"
#include "collectives/packet_kernel.hpp"

namespace weft {

double knob(const char* name, double otherwise);

namespace {

using namespace device;

static_assert(Machine{Backend::cuda}.pack_bytes() == pack_bytes);

/// As many as fit the 4 KiB of parameters that every GPU takes, and CUDA's 32 KiB.
constexpr int few_calls = 24;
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

/// Out of line, so that jobs of all capacities share the code.
__device__ __attribute__((noinline)) void run_batch(const Peers& peers, PacketItems items,
                                                    Scales& scales) {
  run_packets(WholeTeam{}, team_index(), peers, items, scales);
}

template <int Capacity>
__global__ void __launch_bounds__(WholeTeam::lanes)
    packet_kernel(WEFT_GRID_CONSTANT PacketJob<Capacity> job) {
  __shared__ Scales scales;
  await_previous_kernel();
  if (job.early) admit_next_kernel();
  if constexpr (Capacity == 1) {
    run_packets(WholeTeam{}, team_index(), job.peers, job.view(), scales);
  } else {
    run_batch(job.peers, job.view(), scales);
  }
}

__global__ void __launch_bounds__(WholeTeam::lanes) bulk_kernel(WEFT_GRID_CONSTANT BulkJob job) {
  __shared__ Uninitialised<BulkExchange<WholeTeam>::Shared> shared;
  await_previous_kernel();
  BulkExchange(WholeTeam{}, team_index(), job, shared.get()).run();
}

__global__ void __launch_bounds__(WholeTeam::lanes)
    message_kernel(WEFT_GRID_CONSTANT MessageLaunch launch) {
  __shared__ Uninitialised<MessageExchange<WholeTeam>::Shared> shared;
  await_previous_kernel();
  const Message* messages = launch.list != nullptr ? launch.list : launch.messages.data();
  MessageExchange(WholeTeam{}, {launch.job, messages, team_index()}, shared.get()).run();
}

__global__ void __launch_bounds__(WholeTeam::lanes)
    deposit_kernel(WEFT_GRID_CONSTANT Deposit deposit) {
  await_previous_kernel();
  share_out(WholeTeam{}, deposit.count, [&](int i) { deposit.list[i] = deposit.messages[i]; });
}

class GpuKernels final : public PlainKernels {
 public:
  explicit GpuKernels(bool eager) : eager_(eager) {}

  void launch(const Peers& peers, std::span<const PacketCall> calls, Stream stream) const override {
    launch_in_batches<few_calls, many_calls>(
        peers, calls, [&]<int Capacity>(PacketJob<Capacity> job) {
          static const bool early = knob("K_PDL", 1) == 2;
          job.early = early;
          launch_kernel(packet_kernel<Capacity>, job, grid(job.teams), stream);
        });
  }

  void launch(const BulkJob& job, Stream stream) const override {
    launch_kernel(bulk_kernel, job, grid(job.teams), stream);
  }

  void launch(const MessageJob& job, std::span<const Message> messages,
              Stream stream) const override {
    MessageLaunch launch{job, nullptr, {}};
    if (messages.size() <= few_messages) {
      std::ranges::copy(messages, launch.messages.begin());
    } else {
      launch.list = deposit(job.peers, messages, stream);
    }
    launch_kernel(message_kernel, launch, grid(job.teams), stream);
  }

 private:
  [[nodiscard]] Grid grid(int teams) const {
    static const bool on = knob("K_PDL", 1) > 0;
    return {teams, WholeTeam::lanes, 0, eager_ && on};
  }

  /// By kernels, whose parameters a graph keeps, and not by a copy from memory that must live on.
  [[nodiscard]] Message* deposit(const Peers& peers, std::span<const Message> messages,
                                 Stream stream) const {
    auto* const list = reinterpret_cast<Message*>(peers.mailbox + Mailboxes::list_offset());
    for (std::size_t done = 0; done < messages.size(); done += many_messages) {
      const auto count = std::min<std::size_t>(many_messages, messages.size() - done);
      Deposit some{list + done, static_cast<int>(count), {}};
      std::ranges::copy(messages.subspan(done, count), some.messages.begin());
      launch_kernel(deposit_kernel, some, grid(1), stream);
    }
    return list;
  }

  bool eager_;
};

}  // namespace

const PlainKernels& load_gpu_plain_kernels(const DeviceInfo& /*gpu*/) {
  load_kernel(packet_kernel<1>);
  load_kernel(packet_kernel<few_calls>);
  load_kernel(packet_kernel<many_calls>);
  load_kernel(bulk_kernel);
  load_kernel(message_kernel);
  static const GpuKernels in_turn(false);
  static const GpuKernels overlapping(true);
  // It is the architecture of the code that says whether await_previous_kernel is there.
  const bool waits =
      load_kernel(deposit_kernel).ptxVersion >= 90 && vendor::backend == Backend::cuda;
  return waits ? overlapping : in_turn;
}

}  // namespace weft
