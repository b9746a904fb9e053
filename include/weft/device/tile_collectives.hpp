#pragma once

#include <algorithm>

#include "weft/device/copy.hpp"
#include "weft/device/courier.hpp"
#include "weft/device/group.hpp"
#include "weft/device/notice.hpp"
#include "weft/device/slice_reduction.hpp"
#include "weft/device/view.hpp"

// Collectives on one tile, inside a running kernel. The blocks of one index on all ranks call them
// together, in the same order and with the same tile, and need no other block.
//
// Each does to the elements of `in` that lie in the tile what the collective on whole matrices
// would. Shards are those of weft::shard. When it returns, the block's lanes may read what has
// arrived in `out`, which is in global memory, and reuse `in`. False if the communicator has
// failed.
//
// Views may differ by rank in their strides. If every rank's `out` is a view of a Symmetric pointer
// and has contiguous rows, peers store straight into it.

namespace weft::device {

/// How an all-reduce goes. The bits are the same.
enum class Shots {
  one,  ///< Every rank gets all terms. One round, for small tiles.
  two,  ///< Each reduces a slice, and sends that to all. The fewest bytes.
};

inline namespace WEFT_PLATFORM {

/// Has `carry(courier)` use the block's channel. If it `delivers`, peers store into `out`.
template <DirectBlock Block, Element T, class Carry>
WEFT_DEVICE bool with_courier(const Block& block, const View<T>& out, bool delivers,
                              const Carry& carry) {
  using Carrier = Courier<typename Block::Team>;
  constexpr int size = sizeof(T);
  const bool contiguous = out.has_contiguous_rows();
  const Output output{rows_of(out).data,
                      rows_of(out).pitch,
                      contiguous ? size : out.column_stride * size,
                      size,
                      false,
                      contiguous ? out.address : HeapAddress{}};
  Carrier courier(block.team(), block.index(), block.job().exchange, output,
                  block.workspace().template as<typename Carrier::Shared>());
  if (delivers) {
    // What this kernel has written to `out` must not land after what peers will.
    block.sync();
    courier.channel().release_with_greeting();
  }
  courier.open(delivers);
  carry(courier);
  courier.close(delivers);
  block.sync();
  return !courier.channel().failed();
}

/// Sends each rank what `tile` has of `part_for(rank)`, a rectangle of `in`, whose first element
/// belongs at `landing` there. No rank sends any more than `largest`.
template <DirectBlock Block, class T, class PartFor>
WEFT_DEVICE bool deal_tile(const Block& block, const View<const T>& in, const View<T>& out,
                           const Rect& tile, Shape largest, Coordinates landing,
                           const PartFor& part_for) {
  const Index step = Index{sizeof(T)} * (in.has_contiguous_rows() ? 1 : in.column_stride);
  const Parcel own = Parcel{rows_of(in), all_of(in.shape())}.within(tile, step);
  const auto parcel_for = [&](int rank) {
    const Rect part = part_for(rank);
    return own.within(part, step).moved(landing.row - part.row, landing.column - part.column);
  };
  const Shape most{std::min(tile.rows, largest.rows), std::min(tile.columns, largest.columns)};
  return with_courier(block, out, true, [&](auto& courier) WEFT_INLINED {
    courier.template scatter<sizeof(T)>(parcel_for, most, step);
  });
}

/// The root's `out` is every rank's `in`, joined along `axis`. Of the others', only the shape
/// counts.
template <DirectBlock Block, class T, SameElements<T> In>
WEFT_DEVICE bool gather(const Block& block, const View<In>& in, const View<T>& out,
                        const Rect& tile, Axis axis, int root) {
  const Rect own = shard(out.shape(), axis, block.rank(), block.ranks());
  return deal_tile<Block, T>(
      block, in, out, tile, shard(out.shape(), axis, 0, block.ranks()).shape(),
      {own.row, own.column},
      [&](int rank) { return rank == root || root == any_rank ? all_of(own.shape()) : Rect{}; });
}

/// `out` is every rank's `in`, joined along `axis`. `in` may be its part of `out`.
template <DirectBlock Block, class T, SameElements<T> In>
WEFT_DEVICE bool all_gather(const Block& block, const View<In>& in, const View<T>& out,
                            const Rect& tile, Axis axis) {
  return gather(block, in, out, tile, axis, any_rank);
}

/// Of a `whole` matrix, `in` is this rank's shard along `other(split)`, and `out` its shard along
/// `split`.
template <DirectBlock Block, class T, SameElements<T> In>
WEFT_DEVICE bool all_to_all(const Block& block, const View<In>& in, const View<T>& out,
                            const Rect& tile, Axis split) {
  const Shape whole =
      split == Axis::rows ? Shape{in.rows, out.columns} : Shape{out.rows, in.columns};
  const auto part_of = [&](int sender, int receiver) {
    const Shape held = shard(whole, other(split), sender, block.ranks()).shape();
    return shard(held, split, receiver, block.ranks());
  };
  const Rect own = shard(whole, other(split), block.rank(), block.ranks());
  return deal_tile<Block, T>(block, in, out, tile, part_of(0, 0).shape(), {own.row, own.column},
                             [&](int rank) { return part_of(block.rank(), rank); });
}

/// Reduces a tile in pieces whose slices fit a slot. `slice_of(piece, rank)` is what a rank
/// reduces, unless it `relays`: each then reduces an even slice, and sends that to all. `out`
/// begins at `corner` of `in`.
template <Op Operation, DirectBlock Block, class T, class SliceOf>
WEFT_DEVICE bool reduce_tile(const Block& block, const View<const T>& in, const View<T>& out,
                             const Rect& tile, bool relays, Coordinates corner,
                             const SliceOf& slice_of) {
  static_assert(Operation != Op::premultiplied_sum, "scale the tile first");
  constexpr int size = sizeof(T);
  const Rect whole = intersect(tile, all_of(in.shape()));
  // Half a slot leaves room for the padding of slices that are cut by columns.
  const int slot_bytes = block.peers().mailboxes.slot_bytes;
  const Index columns = std::min<Index>(whole.columns, slot_bytes / 2 / size);
  const Index rows = slot_bytes / extent_of({0, 0, 1, columns}, size).pitch();
  const Shape largest{relays ? rows * block.ranks() : rows, columns};
  return with_courier(block, out, relays, [&](auto& courier) WEFT_INLINED {
    for_each_piece(whole, largest, [&](const Rect& piece) WEFT_INLINED {
      if (courier.channel().failed()) return;
      const SliceReduction reduction(courier, {rows_of(in), piece}, !relays);
      const auto slice_for = [&](int rank) {
        return relays ? reduction.slice_of(rank) : slice_of(piece, rank);
      };
      WEFT_NO_UNROLL
      for (int step = 1; step <= block.ranks(); ++step) {
        const int owner = block.peers().after(step);
        const Rect slice = slice_for(owner);
        const Rows slot = reduction.slot_at(owner, slice);
        copy_view(
            block.team(), in.part(slice),
            view(reinterpret_cast<T*>(slot.data), slice.rows, slice.columns, slot.pitch / size));
      }
      reduction.finish(slice_for(block.rank()).moved(-corner.row, -corner.column),
                       [](const auto& use) WEFT_INLINED { use(Reducer<T>{Operation}); });
    });
  });
}

/// `out` is this rank's shard along `axis` of the reduction of every rank's `in`.
template <Op Operation = Op::sum, DirectBlock Block, class T, SameElements<T> In>
WEFT_DEVICE bool reduce_scatter(const Block& block, const View<In>& in, const View<T>& out,
                                const Rect& tile, Axis axis) {
  const auto shard_of = [&](int rank) { return shard(in.shape(), axis, rank, block.ranks()); };
  const Rect own = shard_of(block.rank());
  return reduce_tile<Operation, Block, T>(
      block, in, out, tile, false, {own.row, own.column},
      [&](const Rect& piece, int rank) { return intersect(piece, shard_of(rank)); });
}

/// `out` is the reduction of every rank's `in`, and may be the same view.
template <Op Operation = Op::sum, DirectBlock Block, class T, SameElements<T> In>
WEFT_DEVICE bool all_reduce(const Block& block, const View<In>& in, const View<T>& out,
                            const Rect& tile, Shots shots = Shots::two) {
  return reduce_tile<Operation, Block, T>(block, in, out, tile, shots == Shots::two, {},
                                          [](const Rect& piece, int) { return piece; });
}

}  // namespace WEFT_PLATFORM

}  // namespace weft::device
