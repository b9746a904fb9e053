#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/shape.hpp"

// Every plain collective moves parts of one whole matrix of bytes; a flat buffer has one row.
// A *block* is the part that goes from one rank to another.

namespace weft {

/// How one axis of the whole is divided among the ranks.
struct Cut {
  /// A sender has only its own part of the axis, or a receiver gets only its own.
  enum By : std::uint8_t { nobody, sender, receiver };

  Index extent = 0;
  Index each = 0;  ///< The last rank has what the others leave.
  By by = nobody;

  static constexpr Cut none(Index extent) { return {extent, extent, nobody}; }

  [[nodiscard]] constexpr Range part(int place, bool is_last) const {
    if (by == nobody) return {0, extent};
    const Index first = std::min(each * place, extent);
    return {first, is_last ? extent - first : std::min(each, extent - first)};
  }
};

/// A place in a matrix of bytes.
struct Spot {
  Index row = 0;
  Index byte = 0;
};

struct Block {
  Shape shape;
  Spot in;   ///< Where it begins in the sender's input,
  Spot out;  ///< and in the receiver's output.
};

/// Who sends what to whom. The same on all ranks.
struct Traffic {
  static constexpr int everyone = -1;

  Cut rows;
  Cut bytes;
  std::int16_t ranks = 1;
  std::int16_t source = everyone;
  std::int16_t destination = everyone;
  bool reduces = false;
  /// In two shots: each rank receives a part of the whole, and passes it on to the destinations.
  bool relayed = false;

  [[nodiscard]] constexpr bool sends(int rank) const { return source < 0 || rank == source; }
  [[nodiscard]] constexpr bool receives(int rank) const {
    return destination < 0 || rank == destination;
  }
  [[nodiscard]] constexpr bool is_cut_by(Cut::By who) const {
    return rows.by == who || bytes.by == who;
  }

  /// If the traffic is relayed, `receiver` is the rank that passes the block on.
  [[nodiscard]] constexpr Block block(int sender, int receiver) const {
    const Range down = part(rows, sender, receiver);
    const Range across = part(bytes, sender, receiver);
    const auto start = [&](Cut::By who) {
      return Spot{rows.by == who ? down.first : 0, bytes.by == who ? across.first : 0};
    };
    return {{down.count, across.count},
            start(Cut::receiver),
            start(relayed ? Cut::receiver : Cut::sender)};
  }

  /// What a rank's input (`Cut::sender`) or output (`Cut::receiver`) holds, unless relayed.
  [[nodiscard]] constexpr Shape buffer(Cut::By role, int rank) const {
    const auto along = [&](const Cut& cut) {
      return cut.by == role ? part(cut, rank, rank).count : cut.extent;
    };
    return {along(rows), along(bytes)};
  }

  [[nodiscard]] constexpr Shape largest_block() const {
    const auto along = [&](const Cut& cut) {
      return std::max(cut.part(0, false).count, cut.part(ranks - 1, true).count);
    };
    return {along(rows), along(bytes)};
  }

 private:
  /// Relays to a single destination leave it the last part, which may be larger.
  [[nodiscard]] constexpr Range part(const Cut& cut, int sender, int receiver) const {
    int place = cut.by == Cut::sender ? sender : receiver;
    if (relayed) place += place > destination ? -destination - 1 : ranks - destination - 1;
    return cut.part(place, place == ranks - 1);
  }
};

}  // namespace weft
