#include "bench/gemm_share.hpp"

namespace bench {

using weft::Axis;
using weft::Rect;
using weft::Shape;

Share share_of(const Context& context, const Problem& problem, int rank) {
  const Config& config = context.config;
  const int ranks = context.comm.size();
  const Shape a{problem.m, problem.k};
  const Shape whole{problem.m, problem.n};
  const auto mine = [&](Shape matrix, Axis axis) { return shard(matrix, axis, rank, ranks); };
  const auto largest = [&](Shape matrix, Axis axis) {
    return shard(matrix, axis, 0, ranks).shape();
  };
  const bool deals = config.collective == Collective::all_to_all;
  const Axis axis = config.axis.value_or(deals && !config.supplied ? Axis::columns : Axis::rows);

  Share share{axis, all_of(whole), all_of(a), all_of(a), all_of(whole), {}};
  Shape block = config.supplied ? a : whole;
  if (config.collective != Collective::all_reduce) block = largest(block, axis);
  if (deals) block = largest(block, other(axis));
  share.traffic = {config.collective, config.type, static_cast<std::size_t>(block.elements()), rank,
                   ranks};

  if (config.has(Kind::reduces)) {
    share.held = share.multiplied = mine(a, Axis::columns);
    if (config.has(Kind::deals)) share.out = mine(whole, Axis::rows);
  } else if (config.supplied) {
    share.held = mine(a, deals ? Axis::columns : axis);
    if (deals) share.multiplied = mine(a, Axis::rows);
    share.out = share.product = mine(whole, deals ? Axis::rows : Axis::columns);
  } else {
    share.product = mine(whole, deals ? other(axis) : axis);
    share.held = share.multiplied = Rect{share.product.row, 0, share.product.rows, problem.k};
    if (deals) share.out = mine(whole, axis);
    if (config.collective == Collective::none) share.out = share.product;
  }
  return share;
}

weft::GemmPlan run_fused(const Context& context, const weft::Gemm& gemm, Axis axis,
                         const weft::Matrix& gathered) {
  const Config& config = context.config;
  const auto call = [&](const auto&... options) {
    return config.collective == Collective::all_gather
               ? all_gather_gemm(gemm, axis, options..., context.comm, context.stream)
               : all_to_all_gemm(gemm, axis, options..., context.comm, context.stream);
  };
  if (config.supplied) return config.gathered ? call(gathered) : call();
  switch (config.collective) {
    case Collective::all_reduce: return gemm_all_reduce(gemm, context.comm, context.stream);
    case Collective::reduce_scatter: return gemm_reduce_scatter(gemm, context.comm, context.stream);
    case Collective::all_gather: return gemm_all_gather(gemm, axis, context.comm, context.stream);
    case Collective::all_to_all: return gemm_all_to_all(gemm, axis, context.comm, context.stream);
    default: return weft::gemm(gemm, context.comm, context.stream);
  }
}

}  // namespace bench
