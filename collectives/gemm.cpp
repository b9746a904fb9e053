// The product alone, and products whose result is gathered or dealt out.

#include "weft/gemm.hpp"

#include <algorithm>
#include <optional>

#include "collectives/bands.hpp"

namespace weft {

namespace {

using device::Deal;
using device::Route;
using device::Weave;

/// How the ranks' products and outputs lie in the whole matrix.
struct Layout {
  Shape whole;
  Axis joined;  ///< Along which the products make it up.
  Route route;
};

Outflow outflow_of(const Layout& layout, const Matrix& out, const GemmCall& call) {
  const auto product_of = [&](int rank) {
    return shard(layout.whole, layout.joined, rank, call.size());
  };
  const Rect mine = product_of(call.rank());
  Outflow outflow{Cargo::gathered, mine.shape(), product_of(0).shape(), {}, {}};
  if (layout.route.kind == Route::all_gather) {
    Section& all = outflow.sections.emplace_back(product_of(0).shape());
    all.sent = {all_of(mine.shape())};
    for (int rank = 0; rank < call.size(); ++rank)
      all.received.push_back(out.part(product_of(rank)));
    return outflow;
  }
  outflow.form = Cargo::paired;
  outflow.split = other(layout.joined);
  for (const Deal& deal : std::span(layout.route.deals).first(layout.route.sections)) {
    Section& section = outflow.sections.emplace_back(intersect(product_of(0), deal.first).shape());
    const Rect share = deal.share_of(call.rank());
    for (int rank = 0; rank < call.size(); ++rank) {
      section.sent.push_back(intersect(mine, deal.share_of(rank)).moved(-mine.row, -mine.column));
      section.received.push_back(
          out.part(intersect(product_of(rank), share)
                       .moved(deal.row - share.row, deal.column - share.column)));
    }
  }
  return outflow;
}

/// `lay_out(product, call)` checks the shape of `out`.
template <class LayOut>
GemmPlan run_exchange(std::string_view name, const Gemm& gemm, Call description, Communicator& comm,
                      Stream stream, const LayOut& lay_out) {
  const GemmCall call(name, comm, stream);
  call.require_no_group();
  const device::Output out = check_gemm(gemm, call.check());
  const Shape product = check_product(gemm, gemm.a.shape(), call.check());
  const Layout layout = lay_out(product, call);
  const Rect mine = shard(layout.whole, layout.joined, call.rank(), call.size());
  call.check().require(product == mine.shape(), "out is ", gemm.out.shape(), ", for which rank ",
                       call.rank(), " of ", call.size(), " must compute ", mine.shape(),
                       ", but the product is ", product);

  description.type = gemm.out.type;
  description.shape = layout.whole;
  if (goes_in_bands(call, layout.whole, gemm.out.type)) {
    return multiply_and_send(call, gemm, outflow_of(layout, gemm.out, call), description);
  }

  const Rect largest = shard(layout.whole, layout.joined, 0, call.size());
  device::Schedule schedule =
      plan_tiles(call.machine(), {.rows = Weave::none(largest.rows),
                                  .columns = largest.columns,
                                  .element_bytes = out.element_bytes,
                                  .gated = gemm.activation == Activation::swiglu,
                                  .store_tile = gemm.tuning.store_tile});
  schedule.product = product;
  if (layout.route.kind == Route::all_to_all) {
    schedule = rotated(schedule, other(layout.joined), call.rank(), call.size());
  }
  device::GemmJob job = call.local_job(gemm, out, schedule);
  job.route = layout.route;
  job.route.row = mine.row;
  job.route.column = mine.column;
  description.store_tile = schedule.tile;
  return call.launch(job, description, gemm);
}

Route route_of(Route::Kind kind) {
  Route route{};
  route.kind = kind;
  return route;
}

Layout lay_out_shards(Shape product, Shape out, Axis split, const GemmCall& call) {
  const bool by_columns = split == Axis::columns;
  const Shape whole =
      by_columns ? Shape{out.rows, product.columns} : Shape{product.rows, out.columns};
  const Shape received = shard(whole, split, call.rank(), call.size()).shape();
  call.check().require(out == received, "out is ", out, ", but of the product's ",
                       whole.along(split), ' ', to_string(split), " rank ", call.rank(),
                       " receives ", received.along(split));
  const Rect first = shard(whole, split, 0, call.size());
  Route route = route_of(Route::all_to_all);
  route.deals[route.sections++] = {
      first, by_columns ? Shape{0, first.columns} : Shape{first.rows, 0}, 1, 0, 0};
  return {whole, other(split), route};
}

Layout lay_out_heads(Shape product, Shape out, const Heads& heads, const GemmCall& call) {
  const Arguments& check = call.check();
  const int ranks = call.size();
  const auto sane = [&](Index value) { return value > 0 && value <= product.columns; };
  const Index all_heads =
      sane(heads.query) && sane(heads.key_value) ? heads.query + 2 * heads.key_value : 0;
  check.require(all_heads > 0 && sane(heads.size) && product.columns % heads.size == 0 &&
                    product.columns / heads.size == all_heads,
                "heads are ", heads.query, " + 2 x ", heads.key_value, " of size ", heads.size,
                ", but the product has ", product.columns, " columns");
  check.require(heads.query % ranks == 0, "heads.query is ", heads.query, ", which ", ranks,
                " ranks do not divide");
  check.require(heads.key_value % ranks == 0 || ranks % heads.key_value == 0, "heads.key_value is ",
                heads.key_value, "; expected a multiple or a divisor of the ", ranks, " ranks");
  Route route = route_of(Route::all_to_all);
  Index computed = 0;
  Index received = 0;
  for (const Index count : {heads.query, heads.key_value, heads.key_value}) {
    const Index width = std::max<Index>(count / ranks, 1) * heads.size;
    const auto copies = static_cast<int>(std::max<Index>(ranks / count, 1));
    route.deals.at(route.sections++) =
        Deal{{0, computed, out.rows, width}, {0, width}, copies, 0, received};
    computed += count * heads.size;
    received += width;
  }
  check.require(out.columns == received, "out is ", out, ", but a rank's heads have ", received,
                " columns");
  return {{out.rows, product.columns}, Axis::rows, route};
}

}  // namespace

GemmPlan gemm(const Gemm& gemm, Communicator& comm, Stream stream) {
  const GemmCall call("gemm", comm, stream);
  check_gemm(gemm, call.check());
  require_out(gemm, check_product(gemm, gemm.a.shape(), call.check()), call.check());
  return call.multiply(gemm, Weave::none(gemm.a.rows), 0, call.machine().teams, true);
}

GemmPlan gemm_all_gather(const Gemm& gemm, Axis axis, Communicator& comm, Stream stream) {
  return run_exchange("gemm_all_gather", gemm, {.axis = axis}, comm, stream,
                      [&](Shape, const GemmCall&) {
                        return Layout{gemm.out.shape(), axis, route_of(Route::all_gather)};
                      });
}

GemmPlan gemm_all_to_all(const Gemm& gemm, Axis split, Communicator& comm, Stream stream) {
  return run_exchange("gemm_all_to_all", gemm, {.axis = split}, comm, stream,
                      [&](Shape product, const GemmCall& call) {
                        return lay_out_shards(product, gemm.out.shape(), split, call);
                      });
}

GemmPlan gemm_all_to_all(const Gemm& gemm, const Heads& heads, Communicator& comm, Stream stream) {
  const Call description{.variant = "heads", .plan = {heads.query, heads.key_value}};
  return run_exchange("gemm_all_to_all", gemm, description, comm, stream,
                      [&](Shape product, const GemmCall& call) {
                        return lay_out_heads(product, gemm.out.shape(), heads, call);
                      });
}

}  // namespace weft
