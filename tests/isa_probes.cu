// Kernels whose only data goes to another rank, for isa_test.sh. Each must make at least eight
// 16-byte stores without a loop: a lane's whole batch.

#include "weft/device.hpp"

namespace {

using namespace weft::device;

struct Matrices {
  View<weft::bf16> from;
  SymmetricView<weft::bf16> to;
  Tile<128, 128> tile;
  int rank;
};

struct PutByBlock : Matrices {
  WEFT_DEVICE void operator()(const Block& block) const {
    put(block, from.part(tile), to.part(tile), rank);
  }
};

struct PutByWarp : Matrices {
  WEFT_DEVICE void operator()(const Block& block) const {
    put(block.warp(), from.part(tile), to.part(tile), rank);
  }
};

struct PutByLane : Matrices {
  WEFT_DEVICE void operator()(const Block& block) const {
    put(block.this_lane(), from.part(tile), to.part(tile), rank);
  }
};

struct StoreFragment : Matrices {
  WEFT_DEVICE void operator()(const BlockOf<256>& block) const {
    store(block, row_indices(block, tile) + column_indices(block, tile), to, rank, tile);
  }
};

}  // namespace

void prepare_all(const weft::Communicator& comm) {  // NOLINT(misc-use-internal-linkage)
  prepare<PutByBlock>(comm);
  prepare<PutByWarp>(comm);
  prepare<PutByLane>(comm);
  prepare<StoreFragment>(comm);
}
