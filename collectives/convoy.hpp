#pragma once

#include <deque>
#include <memory>

#include "collectives/relay_launcher.hpp"
#include "collectives/trip.hpp"

namespace weft {

/// Takes cargoes across hosts, in trips that overlap: while one's wave is on the network, the next
/// is loaded and the one before is unloaded. All ranks interleave their trips alike.
class Convoy {
 public:
  /// It uses at most so many teams.
  Convoy(detail::State& state, Stream stream, int teams);

  void add(Cargo cargo);
  /// Enqueues all that is left.
  void finish();

 private:
  struct Load {
    Cargo cargo;
    RelayLauncher::Context context;
  };

  struct Underway {
    std::shared_ptr<const Load> load;
    Trip trip;
    bool is_last;
    std::size_t next = 0;
    RelayLauncher::Ticket ticket{};  ///< Of its last wave.
  };

  /// Takes each trip on to its next wave, the newest first.
  void take_turns();
  void advance(Underway& underway);

  Terrain terrain_;
  RelayLauncher launcher_;
  Index message_bytes_;
  int teams_;
  int trips_ = 0;
  std::deque<Underway> underway_;
};

/// The fewest pieces of at most `bytes` that cover a block are of this shape.
Shape trip_shape(Shape block, Index bytes, int element_bytes);

}  // namespace weft
