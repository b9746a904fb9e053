#include "bench/kernels.hpp"
#include "weft/device.hpp"

namespace bench {

namespace {

using namespace weft::device;

/// A tile is what a block has in flight at once.
struct TileMover {
  using Tiles = TileSchedule<256, TileMove::row_bytes>;

  TileMove move;
  Tiles tiles;

  WEFT_DEVICE void operator()(const Block& block) const {
    const int next = (block.rank() + 1) % block.ranks();
    for (const auto tile : block.share_of(tiles)) {
      if (move.puts) {
        put(block, move.from.part(tile), move.to.part(tile), next);
      } else {
        get(block, move.from.part(tile), move.to.part(tile), next);
      }
    }
  }
};

}  // namespace

template <>
void move_tiles<this_backend>(const TileMove& move, weft::Communicator& comm, weft::Stream stream) {
  launch(TileMover{move, TileMover::Tiles(move.from.shape(), 1)}, comm, stream);
}

}  // namespace bench
