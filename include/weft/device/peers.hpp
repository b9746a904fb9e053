#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/shape.hpp"

// What the host hands to a kernel so that it can reach its peers: plain data, the same on every
// back end. The communicator owns all that these point to.

namespace weft::device {

inline constexpr int max_ranks = 64;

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

/// The layout of heap segment 0, which holds a rank's end of every channel: the word that says
/// whether it has failed, each team's round number, then letters, then slots. There is a letter and
/// a slot for each team, sender and parity of the round. It never moves with the message size.
struct Mailboxes {
  static constexpr Index line_bytes = 128;

  int teams;
  int ranks;
  Index slot_bytes;

  static constexpr Index failed_offset() { return 0; }
  static constexpr Index round_offset(int team) { return (1 + team) * line_bytes; }
  [[nodiscard]] constexpr Index letter_offset(int team, std::uint32_t round, int sender) const {
    return round_offset(teams) + box(team, round, sender) * Index{sizeof(Letter)};
  }
  [[nodiscard]] constexpr Index slot_offset(int team, std::uint32_t round, int sender) const {
    return letter_offset(teams, 0, 0) + box(team, round, sender) * slot_bytes;
  }
  [[nodiscard]] constexpr Index bytes() const { return slot_offset(teams, 0, 0); }

 private:
  [[nodiscard]] constexpr int box(int team, std::uint32_t round, int sender) const {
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

struct Peers {
  int rank;
  int size;
  std::byte* const* segments;  ///< The peer pointer table: [segment * size + rank].
  std::byte* mailbox;          ///< This rank's segment 0, which spares a kernel one load.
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
