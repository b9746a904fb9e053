// Heat spreads over a cylinder, of which each rank has a strip. One kernel takes all the steps, and
// sends each tile's edge to the neighbour's halo as soon as it is computed.

#include <array>
#include <iostream>
#include <vector>

#include "weft/device.hpp"
#include "weft/mpi.hpp"

using namespace weft::device;
using weft::Index;

namespace {

constexpr Index height = 200;
constexpr Index width = 150;
constexpr Index pitch = width + 2;  // With a column of halo on each side.
constexpr int steps = 20;

struct Diffusion {
  std::array<SymmetricView<float>, 2> strips;
  TileSchedule<32, 64> tiles{{height, width}};

  WEFT_DEVICE void operator()(const FarBlock& block) const {
    const int left = (block.rank() + block.ranks() - 1) % block.ranks();
    const int right = (block.rank() + 1) % block.ranks();
    for (int step = 0; step < steps; ++step) {
      const SymmetricView<float> now = strips[step % 2];
      const SymmetricView<float> next = strips[1 - step % 2];
      for (const auto tile : block.share_of(tiles)) {
        // Above and below the strip, a load gives zeros.
        const auto near = [&](int down, int across) {
          return load(block, now, Tile<32, 64>{tile.row + down, tile.column + 1 + across});
        };
        const auto mean = (near(-1, 0) + near(1, 0) + near(0, -1) + near(0, 1)) / 4;
        store(mean, next.part({0, 1, height, width}), tile);

        const auto edge = [&](Index column) { return next.part({tile.row, column, tile.rows, 1}); };
        if (tile.column == 0) put(block, edge(1), edge(width + 1), left);
        if (tile.column + tile.columns >= width) put(block, edge(width), edge(0), right);
      }
      if (!barrier(block)) return;
    }
  }
};

/// A rank's strip, with its halos, after so many steps of a plain loop over the whole cylinder.
std::vector<float> strip_after(int count, const weft::Communicator& comm) {
  const Index around = width * comm.size();
  std::vector<float> heat(height * around);
  for (Index i = 0; i < height * around; ++i) heat[i] = static_cast<float>(i * i % 101);
  const auto at = [&](Index i, Index j) {
    return i < 0 || i == height ? 0 : heat[i * around + (j + around) % around];
  };
  for (std::vector<float> next = heat; count-- > 0; heat.swap(next)) {
    for (Index n = 0; n < height * around; ++n) {
      const Index i = n / around;
      const Index j = n % around;
      next[n] = (at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1)) / 4;
    }
  }
  std::vector<float> strip(height * pitch);
  for (Index n = 0; n < height * pitch; ++n)
    strip[n] = at(n / pitch, comm.rank() * width + n % pitch - 1);
  return strip;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);

  std::vector<float> strip = strip_after(0, comm);
  const std::array buffers{comm.allocate<float>(strip.size()), comm.allocate<float>(strip.size())};
  const auto strip_in = [&](int i) { return view(symmetric(buffers.at(i), comm), height, pitch); };
  weft::copy(strip.data(), buffers[0].data(), strip.size(), comm);

  launch(Diffusion{{strip_in(0), strip_in(1)}}, comm);

  weft::copy(buffers[steps % 2].data(), strip.data(), strip.size(), comm);
  comm.synchronize();
  const bool right = strip == strip_after(steps, comm);
  std::cout << (right ? "the strip is right\n" : "the strip is wrong\n");
  MPI_Finalize();
  return right ? 0 : 1;
}
