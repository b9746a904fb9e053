#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/shape.hpp"

// What the host hands to a kernel so that it can reach its peers: plain data, the same on every
// back end. The communicator owns all that these point to.

namespace weft::device {

inline constexpr int max_ranks = 64;

/// A set of ranks, one bit each.
using RankSet = std::uint64_t;

constexpr RankSet only(int rank) { return RankSet{1} << rank; }
constexpr RankSet first_ranks(int count) { return ~RankSet{0} >> (max_ranks - count); }

/// A place in the symmetric heap, which means the same to every rank.
struct HeapAddress {
  Index segment = -1;
  Index offset = 0;

  [[nodiscard]] constexpr bool valid() const { return segment >= 0; }
};

/// A signal: which round of a channel the sender has reached, and in what call.
struct Flag {
  static constexpr std::uint64_t make(std::uint32_t round, std::uint32_t signature) {
    return (std::uint64_t{signature} << 32) | round;
  }
  static constexpr std::uint32_t round(std::uint64_t flag) {
    return static_cast<std::uint32_t>(flag);
  }
  static constexpr std::uint32_t signature(std::uint64_t flag) {
    return static_cast<std::uint32_t>(flag >> 32);
  }
};

/// What one rank tells another in a round, beside the contents of a slot.
struct alignas(64) Letter {
  std::uint64_t flag;
  std::array<std::byte, 56> note;
};

/// How far a team's channel has come.
struct alignas(8) Counters {
  std::uint32_t round;
  std::uint32_t light_rounds;
};

/// What the teams of one kernel count together; see Muster. All zero between kernels.
struct Tally {
  static constexpr int most_stages = 28;

  std::uint32_t arrived;
  std::uint32_t finished;
  std::uint32_t rows_taken;
  std::uint32_t left;
  std::array<std::uint32_t, most_stages> delivered;
};

/// A team's end of its link with one peer, over which messages go in parts.
struct alignas(128) LinkEnd {
  std::array<Letter, 2> letters;           ///< From the peer, by the parity of the part.
  alignas(64) std::uint32_t acknowledged;  ///< From the peer: the last part that it has taken.
  alignas(64) std::array<std::uint32_t, 2> parts;  ///< How many were received, and sent.
};

/// The layout of heap segment 0, which holds a rank's end of every channel and link. It begins with
/// the word that says whether the rank has failed, and never moves with the message size.
///
/// For each team, parity and sender, there is a letter, a cell and a slot. A cell holds the
/// channel's packet box, and the link's slot and box. The channels' slots lie together at the end,
/// after the *porch*. A product's gathered operand lands there, and if it is large, borrows the
/// slots too: up to `staging_bytes` in all.
struct Mailboxes {
  static constexpr Index line_bytes = 128;
  static constexpr int porch_bytes = 3 << 20;
  static constexpr Index list_bytes = 256 << 10;  ///< For the messages of a large group.

  int teams = 0;
  int ranks = 0;
  int slot_bytes = 0;
  int box_bytes = 0;
  int link_slot_bytes = 0;
  int link_box_bytes = 0;
  int staging_bytes = 0;
  // These follow from the others, and spare kernels the arithmetic.
  int cell_bytes = box_bytes + link_slot_bytes + link_box_bytes;
  int cells_offset = round_up(static_cast<int>(link_offset(teams, 0)), 1024);
  int slots_offset = static_cast<int>(box_offset(teams, 0, 0)) + porch_bytes;

  static constexpr Index tally_offset() { return line_bytes; }
  static constexpr Index list_offset() { return tally_offset() + sizeof(Tally); }
  static constexpr Index counters_offset(int team) {
    return list_offset() + list_bytes + team * line_bytes;
  }
  static constexpr Index orders_offset(int team) { return counters_offset(team) + line_bytes / 4; }
  static constexpr Index owner_offset(int team) { return counters_offset(team) + line_bytes / 2; }
  [[nodiscard]] constexpr Index letter_offset(int team, std::uint32_t round, int sender) const {
    return counters_offset(teams) + cell(team, round, sender) * Index{sizeof(Letter)};
  }
  [[nodiscard]] constexpr Index link_offset(int team, int peer) const {
    return letter_offset(teams, 0, 0) + (team * ranks + peer) * Index{sizeof(LinkEnd)};
  }
  [[nodiscard]] constexpr Index slot_offset(int team, std::uint32_t round, int sender) const {
    return slots_offset + cell(team, round, sender) * Index{slot_bytes};
  }
  [[nodiscard]] constexpr Index box_offset(int team, std::uint32_t use, int sender) const {
    return cells_offset + cell(team, use, sender) * Index{cell_bytes};
  }
  [[nodiscard]] constexpr Index link_slot_offset(int team, std::uint32_t part, int sender) const {
    return box_offset(team, part, sender) + box_bytes;
  }
  [[nodiscard]] constexpr Index link_box_offset(int team, std::uint32_t part, int sender) const {
    return link_slot_offset(team, part, sender) + link_slot_bytes;
  }
  [[nodiscard]] constexpr int porch_offset() const { return slots_offset - porch_bytes; }
  /// From an even round's slot to an odd round's.
  [[nodiscard]] constexpr int set_bytes() const { return ranks * slot_bytes; }
  [[nodiscard]] constexpr Index bytes() const {
    return std::max(slot_offset(teams, 0, 0), Index{porch_offset()} + staging_bytes);
  }

 private:
  [[nodiscard]] constexpr int cell(int team, std::uint32_t round, int sender) const {
    return (2 * team + static_cast<int>(round % 2)) * ranks + sender;
  }
};

/// One team's long wait for one peer, as the watchdog sees it.
struct Stall {
  enum Outcome : std::uint32_t { waiting, abandoned, disagreed };

  std::uint64_t awaited;  ///< The flag, or 0 when there is no wait.
  std::uint32_t outcome;
};

/// The words that kernels and the watchdog share, in host memory. Each has one writing side.
struct Status {
  std::uint64_t abandon;  ///< Host: a bit for each rank that is no longer worth waiting for.
  std::uint32_t release;  ///< Host: a failed operation may let go of its stream.
  std::uint32_t failed;   ///< Kernels: some Stall has an outcome.
};

/// The ranks of one host, numbered among themselves.
struct Peers {
  int rank;
  int size;
  std::byte* const* segments;  ///< The peer pointer table: [segment * size + rank].
  std::byte* mailbox;          ///< This rank's segment 0, which spares a kernel one load.
  /// Device memory that is laid out like the mailbox, for what only this rank uses. It is the
  /// mailbox, unless that is host memory.
  std::byte* home;
  Mailboxes mailboxes;
  Status* status;
  Stall* stalls;  ///< [team * size + rank]

  [[nodiscard]] constexpr std::byte* translate(HeapAddress address, int peer) const {
    return segments[address.segment * size + peer] + address.offset;
  }

  /// The rank `steps` places on, for steps up to size. Walking peers from one's own rank onwards
  /// keeps all ranks from storing to the same one at once.
  [[nodiscard]] constexpr int after(int steps) const {
    return rank + steps < size ? rank + steps : rank + steps - size;
  }
};

}  // namespace weft::device
