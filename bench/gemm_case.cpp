#include "bench/bench.hpp"
#include "bench/random_product.hpp"
#include "bench/rivals.hpp"
#include "bench/workload.hpp"

namespace bench {

namespace {

using weft::Axis;
using weft::Rect;

/// A rank's part in the whole problem.
struct Share {
  Axis axis;
  Rect product;
  weft::Range k;
  Rect out;
  Traffic traffic;  ///< The plain collective that moves as much, rounded up to equal blocks.
};

Share share_of(const Context& context, const Problem& problem) {
  const Config& config = context.config;
  const int rank = context.comm.rank();
  const int ranks = context.comm.size();
  const weft::Shape whole{problem.m, problem.n};
  const bool deals = config.collective == Collective::all_to_all;
  const Axis axis = config.axis.value_or(deals ? Axis::columns : Axis::rows);
  Share share{axis, all_of(whole), {0, problem.k}, all_of(whole), {}};
  Index count = whole.elements();
  if (config.collective == Collective::all_reduce) {
    share.k = weft::shard(problem.k, rank, ranks);
  } else {
    const Axis computed = deals ? other(axis) : axis;
    share.product = shard(whole, computed, rank, ranks);
    count = shard(whole, computed, 0, ranks).shape().elements();
  }
  if (config.collective == Collective::none) share.out = share.product;
  if (deals) {
    share.out = shard(whole, axis, rank, ranks);
    count = weft::ceil_div<Index>(count, ranks);
  }
  share.traffic = {config.collective, config.type, static_cast<std::size_t>(count), rank, ranks};
  return share;
}

weft::Buffer<std::uint16_t> on_device(const Context& context,
                                      const std::vector<std::uint16_t>& host) {
  auto buffer = context.comm.allocate_local<std::uint16_t>(host.size());
  context.upload(host.data(), buffer.data(), buffer.bytes());
  return buffer;
}

std::vector<std::uint16_t> transposed(const std::vector<std::uint16_t>& codes, Index rows) {
  std::vector<std::uint16_t> result(codes.size());
  const Index columns = rows == 0 ? 0 : std::ssize(codes) / rows;
  for (Index column = 0; column < columns; ++column) {
    for (Index row = 0; row < rows; ++row)
      result[column * rows + row] = codes[row * columns + column];
  }
  return result;
}

weft::GemmPlan run_fused(const Context& context, const weft::Gemm& gemm, Axis axis) {
  switch (context.config.collective) {
    case Collective::all_reduce: return gemm_all_reduce(gemm, context.comm, context.stream);
    case Collective::all_gather: return gemm_all_gather(gemm, axis, context.comm, context.stream);
    case Collective::all_to_all: return gemm_all_to_all(gemm, axis, context.comm, context.stream);
    default: return weft::gemm(gemm, context.comm, context.stream);
  }
}

/// Unfused contestants move the same bytes, but are spared any permuting that they would need.
void add_unfused(const Context& context, const Share& share, const weft::Gemm& fused, void* partial,
                 Contestants& contestants) {
  const auto into = [&](void* memory) {
    weft::Gemm local = fused;
    local.out = {memory, fused.out.type, share.product.rows, share.product.columns,
                 share.product.columns};
    return local;
  };
  contestants["gemm"] = [&context, local = into(partial)] { context.rivals.gemm(local); };
  const auto own_gemm = [&context, local = into(partial)] {
    weft::gemm(local, context.comm, context.stream);
  };
  if (context.config.collective == Collective::none) return;

  const auto collective = [run = own_operation(context, share.traffic), partial,
                           out = fused.out.data] { run(partial, out); };
  contestants["own_gemm"] = own_gemm;
  contestants["own_collective"] = collective;
  contestants["own_unfused"] = [=] {
    own_gemm();
    collective();
  };
  for (const auto& [name, rival] : context.rivals.collectives) {
    const Operation run = rival.prepare(share.traffic);
    if (!run) continue;
    const Buffers buffers{rival.allocate(share.traffic.send_bytes()),
                          rival.allocate(share.traffic.recv_bytes())};
    contestants[name] = [&context, buffers, run, local = into(buffers.send.get())] {
      context.rivals.gemm(local);
      run(buffers.send.get(), buffers.recv.get());
    };
  }
}

}  // namespace

Result run_gemm_case(const Context& context, const Problem& problem) {
  const Config& config = context.config;
  const Share share = share_of(context, problem);
  const Index m = share.product.rows;
  const Index n = share.product.columns;
  const Index k = share.k.count;
  const int k_shards = config.collective == Collective::all_reduce ? context.comm.size() : 1;

  // The same size on every rank, as the heap requires. A full heap ends an absurd case early.
  const auto out = context.allocate(std::max<std::size_t>(
      share.traffic.recv_bytes(),
      config.collective == Collective::all_to_all
          ? 2 * shard({problem.m, problem.n}, share.axis, 0, context.comm.size()).shape().elements()
          : 0));
  const RandomProduct data(problem, config.type, k_shards, fresh_seed());
  const auto a = on_device(context, data.a_rows({share.product.row, m}, share.k));
  const auto b_columns = data.b_columns({share.product.column, n}, share.k);
  const auto b = on_device(context, config.b_row_major ? transposed(b_columns, n) : b_columns);
  context.upload(std::vector(out.size(), std::byte{0xff}).data(), out.data(), out.size());
  const weft::Gemm gemm{
      .a = {a.data(), config.type, m, k, k},
      .b = {b.data(), config.type, k, n, config.b_row_major ? n : 1, config.b_row_major ? 1 : k},
      .out = {out.data(), config.type, share.out.rows, share.out.columns, share.out.columns}};

  Result result;
  result.problem = problem;
  result.plan = to_string(run_fused(context, gemm, share.axis));
  const auto got = context.download(out.data(), 2 * share.out.shape().elements());
  result.wrong = sum_over_ranks(data.count_wrong(share.out, got));

  Contestants contestants{{"weft", [&] { run_fused(context, gemm, share.axis); }}};
  const auto partial = context.allocate(config.peers ? share.traffic.send_bytes() : 0);
  if (config.peers) add_unfused(context, share, gemm, partial.data(), contestants);
  result.record(context, race(context, contestants));
  if (config.peers) result.parts.try_emplace("own_gemm", result.us);
  return result;
}

}  // namespace bench
