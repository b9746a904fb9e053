#pragma once

// The primitives that differ by back end, chosen by the compiler in use. Each back end has its own
// inline namespace, WEFT_PLATFORM, so that one program can hold several. They all provide:
//
//   Pack, load_pack, store_pack, ...   the widest load and store of a lane
//   load_acquire, store_release, ...   atomics at system scope
//   relax, spins_per_check             what a waiting lane does, and how often it looks up
//   widen_pair, narrow_pair            two 16-bit floats in a word, from and to fp32

#include <concepts>
#include <cstddef>

#ifdef __HIP__
#include "weft/device/platform/hip.hpp"
#elif defined(__CUDACC__)
#include "weft/device/platform/cuda.hpp"
#else
#include "weft/device/platform/cpu.hpp"
#endif

namespace weft::device {

/// Lanes that work on one tile together: a block, some warps of a block, or one CPU thread.
/// The batches are how many packs a lane loads from a source at once, and the group is from how
/// many sources. `any` is a barrier with a vote.
template <class T>
concept LaneTeam = requires(const T team) {
  { T::lanes } -> std::convertible_to<int>;
  { T::copy_batch } -> std::convertible_to<int>;
  { T::reduce_batch } -> std::convertible_to<int>;
  { T::reduce_group } -> std::convertible_to<int>;
  { team.lane() } -> std::same_as<int>;
  { team.any(true) } -> std::same_as<bool>;
  team.sync();
};

static_assert(LaneTeam<WholeTeam>);

/// A team whose tiles begin a scratch area of `outbox_bytes`, and whose lanes can have an engine
/// copy aligned bytes out of that area and into it. All lanes call the two that finish.
template <class T>
concept CopyEngineTeam = LaneTeam<T> && requires(const T team, std::byte* address) {
  { T::outbox_bytes } -> std::convertible_to<int>;
  team.push(address, address, 16);
  team.finish_pushes();
  team.pull(address, address, 16);
  team.finish_pulls();
};

inline namespace WEFT_PLATFORM {

/// Calls `action(i)` for each i below `count`, on one lane each.
template <LaneTeam Team, class Action>
WEFT_DEVICE void share_out(Team team, int count, const Action& action) {
  WEFT_NO_UNROLL
  for (int i = team.lane(); i < count; i += Team::lanes) action(i);
}

}  // namespace WEFT_PLATFORM

}  // namespace weft::device
