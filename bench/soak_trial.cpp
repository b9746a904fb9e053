#include "bench/soak_trial.hpp"

#include <memory>
#include <vector>

#include "bench/gemm_share.hpp"
#include "bench/patterns.hpp"
#include "bench/random_product.hpp"

namespace bench {

namespace {

using std::to_string;
using weft::Axis;

Trial prepare_plain(const Context& context, std::size_t most_bytes, Dice& dice,
                    const Place& place) {
  const Config& config = context.config;
  const auto bytes = static_cast<std::size_t>(dice.between(0, static_cast<Index>(most_bytes)));
  // Each rank's part of a strided row is padded, by no more than the row's length.
  Workload workload = config.columns > 0
                          ? strided_workload(context, bytes / (2 + context.comm.size()))
                          : contiguous_workload(context, bytes);
  std::erase_if(workload.pieces, [&](const Piece& piece) {
    return piece.shape.empty() || config.collective == Collective::barrier;
  });
  const auto patterns = std::make_shared<Patterns>(context, workload.footprint, dice.bits());
  std::byte* const send = place(workload.footprint, size_of(config.type));
  std::byte* const recv = place(workload.footprint, size_of(config.type));
  patterns->fill(send);
  patterns->poison(recv);
  return {config.name + " of " + to_string(workload.bytes) + " bytes of " +
              std::string(to_string(config.type)),
          [=, run = workload.run] { run(send, recv); },
          [=, pieces = workload.pieces] { return patterns->count_wrong(recv, pieces); }};
}

Trial prepare_product(const Context& context, Dice& dice, const Place& place) {
  const Config& config = context.config;
  const int ranks = context.comm.size();
  const Index scale = dice.one_in(20) ? 6 : 1;
  const auto extent = [&](Index most) {
    return weft::round_up(dice.between(1, most * scale), dice.pick<Index>({1, 8, 8}));
  };
  const Problem problem{extent(48), extent(64), extent(24)};
  const Share share = share_of(context, problem, context.comm.rank());
  const auto data =
      std::make_shared<RandomProduct>(problem, config.type, config.has(Kind::reduces) ? ranks : 1,
                                      hosts_of(context.comm), dice.bits());

  const auto matrix = [&](const std::vector<std::uint16_t>& codes, Index rows, Index columns) {
    std::byte* const memory = place(2 * codes.size(), 2);
    context.upload(codes.data(), memory, 2 * codes.size());
    return weft::Matrix{memory, config.type, rows, columns, columns};
  };
  const weft::Rect& held = share.held;
  const weft::Rect& out = share.out;
  const weft::Range columns{share.product.column, share.product.columns};
  const weft::Range k{share.multiplied.column, share.multiplied.columns};
  const weft::Gemm gemm{
      .a = matrix(data->a_rows({held.row, held.rows}, {held.column, held.columns}), held.rows,
                  held.columns),
      .b = matrix(data->b_columns(columns, k), columns.count, k.count).transposed(),
      .out = matrix(std::vector<std::uint16_t>(out.shape().elements(), 0xffff), out.rows,
                    out.columns)};
  return {config.name + " of " + to_string(problem.m) + 'x' + to_string(problem.n) + 'x' +
              to_string(problem.k),
          [=, &context] { run_fused(context, gemm, share.axis, {}); },
          [=, &context] {
            return data->count_wrong(
                share.out, context.download(gemm.out.data, 2 * share.out.shape().elements()));
          }};
}

}  // namespace

Config random_config(Dice& dice, int ranks, bool may_multiply) {
  using enum Collective;
  Config config;
  config.has_product = may_multiply && dice.one_in(16);
  config.collective = config.has_product
                          ? dice.pick({all_reduce, all_gather, reduce_scatter, all_to_all})
                          : static_cast<Collective>(dice.between(static_cast<Index>(barrier),
                                                                 static_cast<Index>(all_gather_v)));
  config.name = kind_of(config.collective).name;
  const Axis axis = dice.pick({Axis::rows, Axis::columns});
  if (config.has_product) {
    config.type = dice.pick({weft::Type::bf16, weft::Type::fp16});
    config.supplied = !config.has(Kind::reduces) && dice.one_in(2);
    config.name = config.supplied ? config.name + "_gemm" : "gemm_" + config.name;
    if (config.collective == all_gather) config.axis = axis;
    return config;
  }
  config.type = static_cast<weft::Type>(dice.between(0, weft::type_count - 1));
  config.op = static_cast<weft::Op>(dice.between(0, weft::op_count - 1));
  config.root = static_cast<int>(dice.between(0, ranks - 1));
  config.device_counts = dice.one_in(50);
  if (config.has(Kind::principal) && dice.one_in(4)) {
    config.columns = 64 / size_of(config.type) + dice.between(0, 9);
    config.axis = axis;
  }
  return config;
}

Trial prepare_trial(const Context& context, std::size_t most_bytes, Dice& dice,
                    const Place& place) {
  return context.config.has_product ? prepare_product(context, dice, place)
                                    : prepare_plain(context, most_bytes, dice, place);
}

}  // namespace bench
