#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/platform.hpp"
#include "weft/shape.hpp"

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
  static constexpr int pair_bytes = 16;
  static constexpr int pairs = 2 * pack_bytes / pair_bytes;

 public:
  using Packet = std::array<std::array<std::uint64_t, 2>, pairs>;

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

  /// Loading is apart from opening, so that several loads can be in flight.
  [[nodiscard]] WEFT_DEVICE Packet load(int position) const {
    Packet packet;
    WEFT_UNROLL
    for (int i = 0; i < pairs; ++i) packet[i] = load_relaxed_pair(pair(position, i));
    return packet;
  }

  /// Says whether the pack has arrived.
  WEFT_DEVICE bool open(const Packet& packet, Pack& pack) const {
    std::uint32_t difference = 0;
    WEFT_UNROLL
    for (int i = 0; i < 2 * pairs; ++i) {
      const std::uint64_t word = packet[i / 2][i % 2];
      pack.words[i] = static_cast<std::uint32_t>(word);
      difference |= static_cast<std::uint32_t>(word >> 32) ^ stamp_;
    }
    return difference == 0;
  }

  /// Loads and opens the first `count` of `packs`, which lie `step` positions apart.
  template <std::size_t Size>
  WEFT_DEVICE bool take(int first, int step, int count, std::array<Pack, Size>& packs) const {
    std::array<Packet, Size> packets{};
    WEFT_UNROLL
    for (int i = 0; i < int{Size}; ++i) {
      if (i < count) packets[i] = load(first + i * step);
    }
    bool all = true;
    WEFT_UNROLL
    for (int i = 0; i < int{Size}; ++i) all &= open(packets[i], packs[i]) || i >= count;
    return all;
  }

 private:
  /// This many packs are interleaved, so that neighbouring lanes store neighbouring pairs.
  static constexpr unsigned run = WholeTeam::lanes == 1 ? 1 : 32;

  [[nodiscard]] WEFT_DEVICE std::byte* pair(unsigned position, unsigned i) const {
    const unsigned first = position / run * pairs * run + position % run;
    return box_ + Index{first} * pair_bytes + Index{i} * run * pair_bytes;
  }

  std::byte* box_;
  std::uint32_t stamp_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
