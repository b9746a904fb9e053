#include "tests/kernels/launch_for.hpp"
#include "tests/kernels/reduce_every_way.hpp"

namespace test::inline WEFT_PLATFORM {

using namespace weft::device;

template <class From, class To, int Rows, int Columns>
struct Kernel<TileJob<From, To, Rows, Columns>> : TileJob<From, To, Rows, Columns> {
  WEFT_DEVICE void operator()(const BlockOf<256>& block) const {
    const int previous = (block.rank() + block.ranks() - 1) % block.ranks();
    const int next = (block.rank() + 1) % block.ranks();
    const auto& [row_scale, column_scale, row_bias, column_bias] = this->vectors;
    const Scales scales{row_scale, column_scale, row_bias, column_bias};
    const TileSchedule<Rows, Columns> tiles(
        {this->from.rows + this->shift, this->from.columns + this->shift}, 3);
    const auto run = [&](const auto& group) {
      for (auto tile : group.share_of(tiles)) {
        tile = {tile.row - this->shift, tile.column - this->shift};
        const auto scaled = scale_and_bias(load(group, this->from, previous, tile), tile, scales);
        const auto masked = where(bounds_mask(group, tile, this->kept), scaled, -1);
        store(group, masked + row_indices(group, tile) - column_indices(group, tile), this->to,
              next, tile);
      }
    };
    constexpr int elements = Rows * Columns;
    if constexpr (elements < 32) run(block.this_lane());
    if constexpr (elements >= 32 && elements < 512) run(block.warp());
    if constexpr (elements >= 512) run(block);
  }
};

template <class T, int... Extents>
struct Kernel<ReductionJob<T, Extents...>> : ReductionJob<T, Extents...> {
  WEFT_DEVICE void operator()(const Block& block) const {
    if constexpr (Kernel::elements < 20) {
      if (block.warp().index() == block.warp().count() - 1) reduce_every_way(block.warp(), *this);
    } else {
      reduce_every_way(block, *this);
    }
  }
};

template <class T>
struct Kernel<CollectiveJob<T>> : CollectiveJob<T> {
  WEFT_DEVICE void operator()(const Block& block) const {
    for_each_tile(block, this->covered, this->tile, [&](const weft::Rect& rect) {
      const CollectiveJob<T>& job = *this;
      switch (job.op) {
        case TileOp::gather: return gather(block, job.in, job.out, rect, job.axis, job.root);
        case TileOp::all_gather: return all_gather(block, job.in, job.out, rect, job.axis);
        case TileOp::all_to_all: return all_to_all(block, job.in, job.out, rect, job.axis);
        case TileOp::reduce_scatter:
          return reduce_scatter<op_for<T>>(block, job.in, job.out, rect, job.axis);
        default:
          return all_reduce<op_for<T>>(block, job.in, job.out, rect,
                                       job.op == TileOp::one_shot ? Shots::one : Shots::two);
      }
    });
  }
};

}  // namespace test::inline WEFT_PLATFORM

namespace test {

COMPILE_KERNEL(TileJob<weft::bf16, float, 32, 64>);
COMPILE_KERNEL(TileJob<float, weft::fp16, 7, 24>);
COMPILE_KERNEL(TileJob<weft::e4m3, double, 1, 8>);
COMPILE_KERNEL(TileJob<weft::fp16, weft::bf16, 33, 35>);
FOR_EACH_REDUCTION_JOB(COMPILE_KERNEL);
COMPILE_KERNEL(CollectiveJob<std::int8_t>);
COMPILE_KERNEL(CollectiveJob<weft::bf16>);
COMPILE_KERNEL(CollectiveJob<float>);
COMPILE_KERNEL(CollectiveJob<double>);

}  // namespace test
