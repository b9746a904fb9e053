#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "weft/device/launch_job.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/tile.hpp"
#include "weft/device/wait.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The shared memory that a block keeps for the device API.
struct Workspace {
  static constexpr int scratch_bytes = 8 << 10;

  alignas(16) std::array<std::byte, scratch_bytes> scratch;
  std::uint32_t barriers;  ///< How many the block has entered.

  /// Whoever uses the scratch ends with a barrier, which frees it.
  template <class T>
  [[nodiscard]] WEFT_DEVICE T& as() {
    static_assert(sizeof(T) <= scratch_bytes);
    return *reinterpret_cast<T*>(scratch.data());
  }
};

/// What a user's kernel does its work by: a block, a warp or one lane. All lanes of a group make
/// each call on it together, with the same arguments. On the CPU, a block is one thread, and so has
/// one warp and one lane.
template <ShufflingTeam SomeTeam, Reach SomeReach, int BlockLanes = SomeTeam::lanes>
class Group : public SomeTeam {
 public:
  using Team = SomeTeam;
  static constexpr Reach reach = SomeReach;
  static constexpr int per_block = BlockLanes / Team::lanes;
  static constexpr bool is_block = std::same_as<Team, BlockTeam<BlockLanes>>;

  WEFT_DEVICE Group(const LaunchJob& job, int block, Workspace& workspace)
      : job_(&job), workspace_(&workspace), block_(block) {}

  [[nodiscard]] WEFT_DEVICE int rank() const { return job_->rank; }
  [[nodiscard]] WEFT_DEVICE int ranks() const { return job_->ranks; }

  /// Among this rank's groups of the same kind, and how many those are.
  [[nodiscard]] WEFT_DEVICE int index() const {
    return block_ * per_block + (is_block ? 0 : BlockTeam<BlockLanes>::lane() / Team::lanes);
  }
  [[nodiscard]] WEFT_DEVICE int count() const { return job_->blocks * per_block; }

  /// The calling lane's warp, and that lane alone.
  [[nodiscard]] WEFT_DEVICE Group<WarpTeam, reach, BlockLanes> warp() const {
    return {*job_, block_, *workspace_};
  }
  [[nodiscard]] WEFT_DEVICE Group<LoneLane, reach, BlockLanes> this_lane() const {
    return {*job_, block_, *workspace_};
  }

  /// The tiles that fall to this group, if all of its kind take turns.
  template <int Rows, int Columns>
  [[nodiscard]] WEFT_DEVICE auto share_of(const TileSchedule<Rows, Columns>& tiles) const {
    return typename TileSchedule<Rows, Columns>::Share(tiles, index(), count());
  }

  // The rest is for the device API itself.

  [[nodiscard]] WEFT_DEVICE static Team team() { return {}; }
  [[nodiscard]] WEFT_DEVICE const LaunchJob& job() const { return *job_; }
  [[nodiscard]] WEFT_DEVICE const Peers& peers() const { return job_->exchange.peers; }
  [[nodiscard]] WEFT_DEVICE Workspace& workspace() const { return *workspace_; }
  [[nodiscard]] WEFT_DEVICE int block_index() const { return block_; }

  [[nodiscard]] WEFT_DEVICE bool has_far_ranks() const {
    return reach == Reach::anywhere && job_->far_ranks > 0;
  }
  [[nodiscard]] WEFT_DEVICE bool is_far(int rank) const {
    return has_far_ranks() && job_->contacts[rank].outgoing != nullptr;
  }
  /// Among the neighbours. A rank of another host stands behind this one's proxy, and so has this
  /// one's place.
  [[nodiscard]] WEFT_DEVICE int place_of(int rank) const {
    const int place = has_far_ranks() ? job_->contacts[rank].place : rank;
    return place >= 0 ? place : peers().rank;
  }

  /// Those of all other ranks; this one's if it is alone.
  [[nodiscard]] WEFT_DEVICE RankSet other_places() const {
    const bool keeps_own = ranks() > peers().size || ranks() == 1;
    return first_ranks(peers().size) & ~(keeps_own ? 0 : only(peers().rank));
  }

  /// Gives all lanes the word of the first.
  [[nodiscard]] WEFT_DEVICE std::uint32_t from_first_lane(std::uint32_t word) const {
    if constexpr (Team::lanes <= crew_lanes) {
      return Team::shuffle(word, 0);
    } else {
      if (Team::lane() == 0) workspace_->as<std::uint32_t>() = word;
      Team::sync();
      word = workspace_->as<std::uint32_t>();
      Team::sync();
      return word;
    }
  }

  /// For one lane: waits until `holds()`, under the watchdog's eye, and says whether that came
  /// about. `mark` tells one wait from the next. Once the rank has failed, nothing is waited for.
  template <class Holds>
  [[nodiscard]] WEFT_DEVICE bool await(RankSet places, std::uint32_t mark,
                                       const Holds& holds) const {
    if (holds()) return true;
    if (has_failed(peers())) return false;
    const bool came = wait(peers(), block_, Flag::make(mark, job_->exchange.signature),
                           [&] { return Absences{holds() ? 0 : places}; });
    if (!came) hold_stream(peers().home, peers().status);
    return came;
  }

 private:
  const LaunchJob* job_;
  Workspace* workspace_;
  int block_;
};

/// What a kernel takes. It has so many lanes on a GPU: whole warps, up to twice the usual.
template <int Lanes, Reach SomeReach = Reach::direct>
using BlockOf = Group<BlockTeam<Lanes>, SomeReach>;

using Block = BlockOf<WholeTeam::lanes>;
using FarBlock = BlockOf<WholeTeam::lanes, Reach::anywhere>;

template <class T>
concept AnyGroup = std::derived_from<T, typename T::Team> && requires { T::reach; };

template <class T>
concept AnyBlock = AnyGroup<T> && T::is_block;

/// Of a kernel that takes a Block, not a FarBlock.
template <class T>
concept DirectGroup = AnyGroup<T> && T::reach == Reach::direct;

template <class T>
concept DirectBlock = DirectGroup<T> && T::is_block;

}  // namespace weft::device::inline WEFT_PLATFORM
