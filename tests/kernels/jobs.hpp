#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "bench/kernels.hpp"

#include "weft/device/notice.hpp"
#include "weft/device/tile.hpp"
#include "weft/device/view.hpp"

// What the tests' kernels are given. Those are compiled for each back end, apart from the tests.

namespace test {

using weft::Index;
using weft::device::Signal;
using weft::device::Symmetric;
using weft::device::SymmetricView;
using weft::device::View;

enum class By { lane, warp, block };

/// Moves a matrix to the next rank, or from there, in tiles that groups take in turns.
template <class T>
struct MoveJob {
  enum Kind { from_next, between_others, flat_from_next, flat_between_others, through_shared };

  SymmetricView<T> from;
  SymmetricView<T> to;
  weft::Shape tile;
  By by;
  Kind kind;
};

/// Puts likewise to all ranks, into that many matrices side by side, and counts each tile in a
/// signal. As soon as all have come, the first block copies them on to `seen`.
template <class T>
struct PutJob {
  View<T> from;
  SymmetricView<T> to;
  View<T> seen;
  Symmetric<Signal> count;
  weft::Shape tile;
  By by;
};

/// In each round every block puts a word to every rank, and all check all between two barriers.
/// Ranks also take turns to overwrite one word of each, whose last value must stay.
struct BarrierJob {
  Symmetric<int> words;  ///< One for each rank and block, and one more.
  int* mistakes;
  int rounds;
  int seed;
};

/// Signals the next rank unless told not to, and waits for the one before.
struct SignalJob {
  Symmetric<Signal> signal;
  Signal value;
  bool signals = true;
  int* after = nullptr;  ///< Gets 1 if the wait succeeds, and else 2.
};

/// Every lane of every rank updates words of the last rank.
template <class T>
struct AtomicsJob {
  enum Word {
    added,
    swapped,
    least,
    most,
    anded,
    ored,
    xored,
    exchanged,
    given_back,
    lanes,
    words
  };

  Symmetric<T> at;
};

/// to = where(inside `kept`, scaled and biased from, -1) + row - column, from the previous rank's
/// matrix into the next one's, in tiles that begin `shift` before the matrix.
template <class From, class To, int Rows, int Columns>
struct TileJob {
  SymmetricView<From> from;
  SymmetricView<To> to;
  std::array<weft::Vector, 4> vectors;
  weft::Shape kept;
  Index shift;
};

enum class TileOp { gather, all_gather, all_to_all, reduce_scatter, one_shot, two_shots };

/// Bytes take the greatest, fp32 the average, and the others the sum.
template <class T>
inline constexpr weft::Op op_for = sizeof(T) == 4 ? weft::Op::average : weft::Op::sum;
template <>
inline constexpr weft::Op op_for<std::int8_t> = weft::Op::max;

/// Blocks take the tiles that cover `covered` in turns.
template <class T>
struct CollectiveJob {
  TileOp op;
  View<T> in;
  View<T> out;
  weft::Shape covered;
  weft::Shape tile;
  weft::Axis axis;
  int root;
};

template <weft::Backend, class Job>
void launch_for(const Job& job, weft::Communicator& comm, weft::Stream stream,
                std::optional<int> blocks);

template <class Job>
void launch(const Job& job, weft::Communicator& comm, weft::Stream stream = {},
            std::optional<int> blocks = {}) {
  bench::with_backend(comm, [&](auto on) { launch_for<on()>(job, comm, stream, blocks); });
}

}  // namespace test
