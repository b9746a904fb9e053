#pragma once

#include <array>
#include <cstdint>

#include "weft/device/peers.hpp"

// Where a large collective's tiles go. Each takes up to three steps:
//
//   post     from this rank's input to one peer
//   spread   from one or all inputs, reduced if from all, to several places
//   fetch    from one peer to this rank's output
//
// Where all ranks' inputs, or outputs, are *open* to their peers, a step uses them directly.
// Otherwise it uses a slot, and the next step follows a round later. What several ranks want waits
// in its owner's own slot, the *shelf*, so that it is stored only once.

namespace weft {

/// A place that has to do with one rank, which may be this one.
struct alignas(2) Stop {
  enum Kind : std::uint8_t {
    own_input,   ///< This rank's block for it.
    own_output,  ///< Where its block goes here.
    its_input,   ///< Its block for this rank.
    its_output,  ///< Where this rank's block goes there.
    inbox,       ///< Its slot here.
    its_inbox,   ///< This rank's slot there.
    its_shelf,
  };

  Kind kind;
  std::uint8_t rank;

  [[nodiscard]] constexpr bool is_slot() const { return kind >= inbox; }
  [[nodiscard]] constexpr bool is_input() const { return kind == own_input || kind == its_input; }
};

/// Equal parts of a matrix of bytes, numbered row by row.
template <class Count>
struct Parts {
  int rows;
  int bytes;
  Count per_row;
  Count count;
};

/// Each block is cut into tiles, and a team takes one of every block in each turn. Its crews share
/// a tile out in pieces.
struct Tiling {
  Parts<Index> tiles;
  Parts<int> copied;
  Parts<int> spread;
  int slot_pitch;
};

/// One rank's steps. A post or a fetch is a *leg*, and has two stops: from and to.
struct Itinerary {
  static constexpr int most_stops = 5 * device::max_ranks + 1;

  Tiling tiling;
  int posts;
  int legs;  ///< The posts, and then the fetches.
  int sources;
  int destinations;
  // The rest of the outline is the same on all ranks.
  int spread_lag;  ///< By how many rounds a step follows the first.
  int fetch_lag;
  bool loads_from_inputs;
  bool stores_to_outputs;
  /// The legs', then the sources, then the destinations.
  std::array<Stop, most_stops> stops;

  [[nodiscard]] constexpr int first_source() const { return 2 * legs; }
  [[nodiscard]] constexpr int first_destination() const { return first_source() + sources; }
  [[nodiscard]] constexpr int stop_count() const { return first_destination() + destinations; }
};

}  // namespace weft
