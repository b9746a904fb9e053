#pragma once

#include <tuple>
#include <type_traits>

#include "weft/device/barrier.hpp"
#include "weft/device/group.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/porter.hpp"

// What runs around a user's kernel, on every back end.

namespace weft::device::inline WEFT_PLATFORM {

struct NothingShared {};

/// What a kernel's call operator takes.
template <class Operator>
struct KernelParameters {
  static_assert(sizeof(Operator) == 0,
                "a kernel has `WEFT_DEVICE void operator()(const Block&[, Shared&]) const`");
};

template <class Kernel, class SomeBlock, class... Own>
struct KernelParameters<void (Kernel::*)(SomeBlock, Own&...) const> {
  using Block = std::remove_cvref_t<SomeBlock>;
  using Shared = std::tuple_element_t<0, std::tuple<Own..., NothingShared>>;
  static_assert(AnyBlock<Block> && std::is_trivially_default_constructible_v<Shared>);
};

template <class Kernel>
using BlockFor = typename KernelParameters<decltype(&Kernel::operator())>::Block;

/// All the shared memory of a kernel's block.
template <class Kernel>
struct BlockMemory {
  Workspace workspace;
  typename KernelParameters<decltype(&Kernel::operator())>::Shared own;
};

/// Like any collective, a kernel touches a peer's memory only while that peer's is running. So each
/// block begins with a light round, which says that the neighbours' earlier kernels have ended, and
/// ends with a fenced one. A porter does the same for far ranks by being there.
template <class Kernel>
WEFT_DEVICE void run_user_kernel(const Kernel& kernel, const LaunchJob& job, int index,
                                 BlockMemory<Kernel>& memory) {
  using Block = BlockFor<Kernel>;
  const Block block(job, index, memory.workspace);
  if constexpr (Block::reach == Reach::anywhere) {
    using OwnPorter = Porter<typename Block::Team>;
    if (index == job.blocks) {
      return OwnPorter(block.team(), job,
                       memory.workspace.template as<typename OwnPorter::Shared>())
          .run();
    }
  }
  if (block.lane() == 0) memory.workspace.barriers = 0;
  const bool has_met = with_channel(block, [](auto& channel) {
    channel.greet();
    channel.await_greetings();
    channel.check_peers();
    channel.part();
  });
  if (has_met) {
    if constexpr (std::is_same_v<decltype(memory.own), NothingShared>) {
      kernel(block);
    } else {
      kernel(block, memory.own);
    }
  }
  with_channel(block, [](auto& channel) {
    channel.exchange();
    channel.check_peers();
    channel.settle();
  });
  // The last block zeroes what barriers have counted.
  if (memory.workspace.barriers == 0 && !block.has_far_ranks()) return;
  [[maybe_unused]] const bool is_last =
      Muster(block.team(), index, job.blocks, block.peers()).leave(0);
  if constexpr (Block::reach == Reach::anywhere) {
    if (is_last && block.has_far_ranks()) part_with_far_ranks(block);
  }
}

}  // namespace weft::device::inline WEFT_PLATFORM
