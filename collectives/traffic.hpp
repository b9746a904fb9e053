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

  [[nodiscard]] constexpr Index part(int place, int ranks) const {
    if (by == nobody) return extent;
    const Index rest = std::max<Index>(extent - each * place, 0);
    return place == ranks - 1 ? rest : std::min(each, rest);
  }
};

/// A place in a matrix of bytes.
struct Spot {
  Index row = 0;
  Index byte = 0;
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

  /// Which part of a cut is a rank's. Relays leave a lone destination the last, which may be
  /// larger.
  [[nodiscard]] constexpr int place(int rank) const {
    if (!relayed) return rank;
    return rank - destination - 1 + (rank > destination ? 0 : ranks);
  }

  /// What a rank's input (`Cut::sender`) or output (`Cut::receiver`) holds.
  [[nodiscard]] constexpr Shape buffer(Cut::By role, int rank) const {
    const auto along = [&](const Cut& cut) {
      return cut.by == role && !relayed ? cut.part(rank, ranks) : cut.extent;
    };
    return {along(rows), along(bytes)};
  }

  [[nodiscard]] constexpr Shape largest_block() const {
    const auto along = [&](const Cut& cut) {
      return std::max(cut.part(0, ranks), cut.part(ranks - 1, ranks));
    };
    return {along(rows), along(bytes)};
  }
};

}  // namespace weft
