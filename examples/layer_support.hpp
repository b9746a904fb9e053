#pragma once

// What the examples that check themselves against one rank have in common.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <vector>

#include "weft/mpi.hpp"

namespace example {

using weft::Index;
using weft::Rect;
using weft::Shape;

using Elements = std::function<float(Index row, Index column)>;

/// Repeatable noise, from -scale to scale.
inline Elements noise(int seed, float scale) {
  return [=](Index row, Index column) {
    auto mixed = static_cast<std::uint64_t>((row << 32) + (column << 8) + seed);
    for (int i = 0; i < 2; ++i) mixed = (mixed ^ (mixed >> 29)) * 0x9e3779b97f4a7c15;
    return scale * (static_cast<float>(mixed >> 48) / 32768 - 1);
  };
}

/// A dense matrix in ordinary device memory, which knows what part of a whole one it is.
template <class T = weft::bf16>
class Tensor {
 public:
  Tensor(weft::Communicator& comm, const Rect& part, const Elements& elements = noise(0, 0))
      : comm_(comm), part_(part), buffer_(comm.allocate_local<T>(part.shape().elements())) {
    std::vector<T> host(buffer_.size());
    for (Index i = 0; i < std::ssize(host); ++i) {
      host[i] = T(elements(part.row + i / part.columns, part.column + i % part.columns));
    }
    weft::copy(host.data(), buffer_.data(), host.size(), comm);
    comm.synchronize();
  }

  [[nodiscard]] const Rect& part() const { return part_; }
  [[nodiscard]] weft::Matrix matrix() const { return buffer_.matrix(part_.rows, part_.columns); }
  [[nodiscard]] weft::Vector vector() const { return buffer_.vector(); }

  /// Indexed like the whole.
  [[nodiscard]] Elements download() const {
    std::vector<T> host(buffer_.size());
    weft::copy(buffer_.data(), host.data(), host.size(), comm_);
    comm_.synchronize();
    return [host = std::move(host), part = part_](Index row, Index column) {
      return static_cast<float>(host[(row - part.row) * part.columns + column - part.column]);
    };
  }

  /// Collective. Whether all ranks' parts are within 2% of the largest value that is expected.
  [[nodiscard]] bool agrees(const char* name, const Tensor& whole) const {
    const Elements got = download();
    const Elements expected = whole.download();
    std::array<float, 2> most{};
    for (Index row = part_.row; row < part_.row + part_.rows; ++row) {
      for (Index column = part_.column; column < part_.column + part_.columns; ++column) {
        const float error = std::abs(got(row, column) - expected(row, column));
        most = {std::isnan(error) ? INFINITY : std::max(most[0], error),
                std::max(most[1], std::abs(expected(row, column)))};
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, most.data(), 2, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    const bool right = most[0] < 0.02 * most[1];
    if (comm_.rank() == 0) {
      std::printf("%-20s differs from one rank's by %.2f%%: %s\n", name, 100 * most[0] / most[1],
                  right ? "right" : "WRONG");
    }
    return right;
  }

 private:
  weft::Communicator& comm_;
  Rect part_;
  weft::Buffer<T> buffer_;
};

/// Gives `check` a communicator of all ranks and one of this rank alone.
inline int run(int argc, char** argv, bool (*check)(weft::Communicator&, weft::Communicator&)) try {
  MPI_Init(&argc, &argv);
  bool right = false;
  {
    weft::Communicator all = weft::from_mpi(MPI_COMM_WORLD);
    weft::Communicator alone = all.split(all.rank(), 0).value();
    right = check(all, alone);
  }
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}

}  // namespace example
