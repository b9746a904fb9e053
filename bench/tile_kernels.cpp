#include "bench/kernels.hpp"
#include "weft/device.hpp"

namespace bench {

namespace {

using namespace weft::device;

/// A tile is what a warp has in flight at once, and a block has as many warps as it can.
struct TileMover {
  using Tiles = TileSchedule<16, TileMove::row_bytes>;

  TileMove move;
  Tiles tiles;

  WEFT_DEVICE void operator()(const BlockOf<2 * Block::lanes>& block) const {
    const auto warp = block.warp();
    const int next = (block.rank() + 1) % block.ranks();
    for (const auto tile : warp.share_of(tiles)) {
      if (move.puts) {
        put(warp, move.from.part(tile), move.to.part(tile), next);
      } else {
        get(warp, move.from.part(tile), move.to.part(tile), next);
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
