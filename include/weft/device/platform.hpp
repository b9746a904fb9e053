#pragma once

// The primitives that differ by back end, chosen by the compiler in use. Each back end has its own
// inline namespace, WEFT_PLATFORM, so that one program can hold several. They all provide:
//
//   this_backend                       which one it is
//   Pack, load_pack, store_pack, ...   the widest load and store of a lane
//   load_parts, store_parts            the same for packs that are not whole, or not aligned
//   is_global                          whether store_pack can reach an address
//   atomic_at, native, fence           what platform/atomics.hpp is made of
//   shuffle_in_crew, any_in_crew       how the lanes of a warp hear from each other
//   store_signal, release_with_signal  see below
//   relax, spins_per_check             what a waiting lane does, and how often it looks up
//   widen_word, narrow_word            the narrow floats in a word, to and from fp32
//   sigmoid                            to within a few units in the last place
//
// Ordering. store_signal is a flag that follows, at system scope, all that earlier kernels did, and
// every load whose value its team had used before a barrier. It does not publish this kernel's
// stores, so on NVIDIA it needs no fence: a kernel's end is a release, and a load that has returned
// cannot see a later store. Elsewhere it is a plain release, as it is everywhere after
// release_with_signal.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "weft/options.hpp"

// These keep the common path in one piece, which spares it misses in the instruction cache.
#define WEFT_USUALLY(condition) (__builtin_expect((condition) ? 1 : 0, 1) != 0)
#define WEFT_RARELY(condition) (__builtin_expect((condition) ? 1 : 0, 0) != 0)

namespace weft::device {

/// The first bytes of a pack, from none to all, at any address.
struct Part {
  std::byte* data;
  int bytes;
};

/// The lanes among which an access is atomic and ordered.
enum class Scope {
  block,
  device,
  system,  ///< All ranks, and the host.
};

}  // namespace weft::device

#ifdef __HIP__
#include "weft/device/platform/hip.hpp"
#elif defined(__CUDACC__)
#include "weft/device/platform/cuda.hpp"
#else
#include "weft/device/platform/cpu.hpp"
#endif

#include "weft/device/platform/atomics.hpp"

namespace weft::device {

/// Lanes that move one tile together. The batches are how many packs a lane loads from a source at
/// once, and the group is from how many sources.
template <class T>
concept Lanes = requires(const T team) {
  { T::lanes } -> std::convertible_to<int>;
  { T::copy_batch } -> std::convertible_to<int>;
  { T::reduce_batch } -> std::convertible_to<int>;
  { T::reduce_group } -> std::convertible_to<int>;
  { team.lane() } -> std::same_as<int>;
};

/// Lanes that also have a barrier: a block, some warps of a block, or one CPU thread. `any` is the
/// barrier with a vote.
template <class T>
concept LaneTeam = Lanes<T> && requires(const T team) {
  { team.any(true) } -> std::same_as<bool>;
  team.sync();
};

/// A team of whole warps. All lanes of one call `shuffle`, and each gets the word of the lane of
/// that warp that it names.
template <class T>
concept ShufflingTeam = LaneTeam<T> && requires(const T team, std::uint32_t word) {
  { team.shuffle(word, 0) } -> std::same_as<std::uint32_t>;
};

static_assert(ShufflingTeam<WholeTeam>);

/// A team whose tiles wait in an *outbox*, from which its lanes can have an engine push aligned
/// bytes, and into which it can pull them. All lanes call the two that wait; `finish_pushes` makes
/// pushes count as their own stores.
template <class T>
concept CopyEngineTeam = LaneTeam<T> && requires(const T team, std::byte* address) {
  { team.is_in_outbox(address) } -> std::same_as<bool>;
  team.push(address, address, 16);
  team.finish_pushes();
  { team.outbox_bytes() } -> std::convertible_to<int>;
  team.pull(address, address, 16);
  team.finish_pulls();
};

inline namespace WEFT_PLATFORM {

WEFT_DEVICE Pack load_part(Part part) { return load_parts<1>({part})[0]; }
WEFT_DEVICE void store_part(Part part, const Pack& pack) { store_parts<1>({part}, {pack}); }

template <LaneTeam Team>
WEFT_DEVICE void finish_pushes(Team team) {
  if constexpr (CopyEngineTeam<Team>) team.finish_pushes();
}

template <ShufflingTeam Team, class T>
WEFT_DEVICE T shuffle(Team team, T value, int lane) {
  std::array<std::uint32_t, (sizeof(T) + 3) / 4> words{};
  memcpy(words.data(), &value, sizeof(T));
  WEFT_UNROLL
  for (std::uint32_t& word : words) word = team.shuffle(word, lane);
  memcpy(&value, words.data(), sizeof(T));
  return value;
}

/// Calls `action(i)` for each i below `count`, on one lane each.
template <Lanes Team, class Action>
WEFT_DEVICE void share_out(Team team, int count, const Action& action) {
  WEFT_NO_UNROLL
  for (int i = team.lane(); i < count; i += Team::lanes) action(i);
}

/// A warp of a team. Crews work on different pieces at once, and so hide each other's latency.
template <LaneTeam Team>
class Crew {
 public:
  static constexpr int lanes = std::min(Team::lanes, crew_lanes);
  static constexpr int per_team = Team::lanes / lanes;
  static constexpr int copy_batch = Team::copy_batch;
  static constexpr int reduce_batch = Team::reduce_batch;
  static constexpr int reduce_group = Team::reduce_group;

  WEFT_DEVICE explicit Crew(Team team) : team_(team), next_(team.lane() / lanes) {}

  [[nodiscard]] WEFT_DEVICE int lane() const { return team_.lane() % lanes; }

  /// Calls `action(list, i)` for each of `count` tasks in each of `lists`, on one crew each. The
  /// next deal goes on with the next crew.
  template <class Count, class Action>
  WEFT_DEVICE void deal(int lists, Count count, const Action& action) {
    Count i = next_;
    int list = 0;
    WEFT_NO_UNROLL
    while (list < lists) {
      if (i < count) {
        action(list, i);
        i += per_team;
      } else {
        i -= count;
        ++list;
      }
    }
    next_ = static_cast<int>(i);
  }

 private:
  Team team_;
  int next_;
};

static_assert(Lanes<Crew<WholeTeam>>);

}  // namespace WEFT_PLATFORM

}  // namespace weft::device
