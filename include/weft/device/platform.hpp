#pragma once

// The primitives that differ by back end, chosen by the compiler in use. Each back end has its own
// inline namespace, WEFT_PLATFORM, so that one program can hold several. They all provide:
//
//   Pack, load_pack, store_pack, ...   the widest load and store of a lane
//   load_acquire, store_release, ...   atomics at system scope
//   relax, spins_per_check             what a waiting lane does, and how often it looks up
//   widen_pair, narrow_pair            two 16-bit floats in a word, from and to fp32

#include <concepts>

#if defined(__HIP__)
#include "weft/device/platform/hip.hpp"
#elif defined(__CUDACC__)
#include "weft/device/platform/cuda.hpp"
#else
#include "weft/device/platform/cpu.hpp"
#endif

namespace weft::device {

/// Lanes that work on one tile together: a block, some warps of a block, or one CPU thread.
/// `unroll` is how many packs a lane keeps in flight per source; `any` is a barrier with a vote.
template <class T>
concept LaneTeam = requires(const T team) {
  { T::lanes } -> std::convertible_to<int>;
  { T::unroll } -> std::convertible_to<int>;
  { team.lane() } -> std::same_as<int>;
  { team.any(true) } -> std::same_as<bool>;
  team.sync();
};

static_assert(LaneTeam<WholeTeam>);

}  // namespace weft::device
