#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A box in the receiver's memory, through which packs travel with no fence and no separate flag.
///
/// Ordering. Each 32 bits of data share a 64-bit word with a stamp, and a word is stored and loaded
/// in one relaxed atomic access. So a word that has the expected stamp has the right data, and no
/// order among words is needed. Data never lies where a stamp does, so any value can be sent.
///
/// A pair of boxes serves alternate uses, and the stamp is the number of the use. An old stamp
/// must not lie in a box until that number comes round again, so the sender wipes each box when
/// `is_due_for_wiping`.
class PacketBox {
 public:
  WEFT_DEVICE PacketBox(std::byte* box, std::uint32_t use) : box_(box), stamp_(use | 1U << 31) {}

  static constexpr bool is_due_for_wiping(std::uint32_t use) { return use % (1U << 20) < 2; }

  /// A barrier must stand between this and the next `store`.
  template <Lanes Team>
  WEFT_DEVICE void wipe(Team team, Index bytes) const {
    share_out(team, static_cast<int>(bytes / pair_bytes),
              [&](Index i) { store_relaxed_pair(box_ + i * pair_bytes, {0, 0}); });
  }

  WEFT_DEVICE void store(int position, const Pack& pack) const {
    const std::uint64_t stamp = std::uint64_t{stamp_} << 32;
    WEFT_UNROLL
    for (int i = 0; i < pairs; ++i) {
      store_relaxed_pair(pair(position, i),
                         {stamp | pack.words[2 * i], stamp | pack.words[2 * i + 1]});
    }
  }

  /// Says whether the pack has arrived.
  WEFT_DEVICE bool load(int position, Pack& pack) const {
    std::uint32_t difference = 0;
    WEFT_UNROLL
    for (int i = 0; i < pairs; ++i) {
      const std::array<std::uint64_t, 2> words = load_relaxed_pair(pair(position, i));
      WEFT_UNROLL
      for (int j = 0; j < 2; ++j) {
        pack.words[2 * i + j] = static_cast<std::uint32_t>(words[j]);
        difference |= static_cast<std::uint32_t>(words[j] >> 32) ^ stamp_;
      }
    }
    return difference == 0;
  }

 private:
  static constexpr int pair_bytes = 16;
  static constexpr int pairs = 2 * pack_bytes / pair_bytes;
  /// This many packs are interleaved, so that neighbouring lanes store neighbouring pairs.
  static constexpr unsigned run = WholeTeam::lanes == 1 ? 1 : 32;

  [[nodiscard]] WEFT_DEVICE std::byte* pair(unsigned position, unsigned i) const {
    const unsigned index = (position / run * pairs + i) * run + position % run;
    return box_ + Index{index} * pair_bytes;
  }

  std::byte* box_;
  std::uint32_t stamp_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
