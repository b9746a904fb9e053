// Products whose A is brought together from the ranks while they run.

#include <algorithm>
#include <optional>

#include "collectives/bands.hpp"
#include "collectives/supply_plan.hpp"

namespace weft {

namespace {

using device::Weave;

struct Request {
  const Gemm& gemm;
  Axis joined;  ///< Along which the ranks' parts make up the whole matrix.
  bool dealt;   ///< A rank multiplies its shard along the other axis, not the whole.
  std::optional<Matrix> gathered;
};

class SuppliedGemm {
 public:
  SuppliedGemm(const GemmCall& call, const Request& request)
      : call_(call),
        request_(request),
        gemm_(request.gemm),
        out_(check_gemm(gemm_, call.check())),
        whole_(whole_matrix()),
        multiplied_(multiplied_by(call.rank())) {
    const Shape held = part_of(call.rank()).shape();
    call.check().require(gemm_.a.shape() == held, "out is ", gemm_.out.shape(), " and b is ",
                         gemm_.b.shape(), ", for which rank ", call.rank(), " of ", call.size(),
                         " must hold ", held, " of A, but a is ", gemm_.a.shape());
    require_out(gemm_, check_product(gemm_, multiplied_, call.check()), call.check());
    if (request.gathered) landing_ = check_gathered(*request.gathered);
  }

  [[nodiscard]] GemmPlan run() const {
    if (goes_in_bands(call_, whole_, gemm_.a.type)) return run_in_bands();
    const SupplySizes sizes = plan_sizes();
    const Index each = request_.gathered ? std::max<Index>(sizes.rows.length, 1)
                                         : rows_per_launch(call_.machine(), sizes);
    GemmPlan plan = launch(sizes, 0, each);
    for (Index first = each; first < sizes.rows.length; first += each) {
      plan.launches += launch(sizes, first, each).launches;
    }
    return plan;
  }

 private:
  [[nodiscard]] Shape whole_matrix() const {
    const bool by_rows = request_.joined == Axis::rows;
    return {request_.dealt && !by_rows ? gemm_.a.rows : gemm_.out.rows,
            request_.dealt && by_rows ? gemm_.a.columns : gemm_.b.rows};
  }

  [[nodiscard]] Rect part_of(int rank) const {
    return shard(whole_, request_.joined, rank, call_.size());
  }

  [[nodiscard]] Shape multiplied_by(int rank) const {
    return request_.dealt ? shard(whole_, other(request_.joined), rank, call_.size()).shape()
                          : whole_;
  }

  [[nodiscard]] device::Output check_gathered(const Matrix& gathered) const {
    const Arguments& check = call_.check();
    check.require(gathered.type == gemm_.a.type, "gathered is ", to_string(gathered.type),
                  ", but a is ", to_string(gemm_.a.type));
    check.require(gathered.shape() == multiplied_, "gathered is ", gathered.shape(), "; expected ",
                  multiplied_);
    const device::Output landing = check_output("gathered", gathered, check);
    const bool in_place =
        !request_.dealt && are_same(gemm_.a, gathered.part(part_of(call_.rank())));
    check.require(in_place || !surely_overlap(gathered, gemm_.a),
                  "gathered overlaps a, which is not its part of it");
    check.require(!surely_overlap(gathered, gemm_.b), "gathered overlaps b");
    check.require(!surely_overlap(gathered, gemm_.out), "gathered overlaps out");
    return landing;
  }

  [[nodiscard]] Call description() const {
    return {.variant = request_.gathered ? "gathered" : "",
            .type = gemm_.a.type,
            .shape = whole_,
            .axis = request_.dealt ? other(request_.joined) : request_.joined};
  }

  [[nodiscard]] GemmPlan run_in_bands() const {
    const Matrix part = as_cargo(gemm_.a);
    Inflow inflow{Cargo::gathered, multiplied_, multiplied_by(0),
                  request_.joined, {part},      request_.gathered};
    if (request_.dealt) {
      inflow.form = Cargo::paired;
      inflow.sent.clear();
      for (int rank = 0; rank < call_.size(); ++rank) {
        inflow.sent.push_back(
            part.part(shard(part.shape(), other(request_.joined), rank, call_.size())));
      }
    }
    return receive_and_multiply(call_, gemm_, inflow, description());
  }

  [[nodiscard]] SupplySizes plan_sizes() const {
    const Shape largest = multiplied_by(0);
    const Index turn = gemm_.tuning.store_tile.value_or(largest_store_tile).rows;
    const auto weave = [&](Index most) {
      return request_.joined == Axis::rows ? plan_weave(call_.size(), largest.rows, most)
                                           : Weave::none(largest.rows);
    };
    SupplySizes sizes{weave(turn), largest.columns, std::min(largest.columns, part_of(0).columns),
                      gemm_.tuning.staging_bytes.value_or(call_.peers().mailboxes.staging_bytes)};
    if (const auto& shots = gemm_.tuning.packet_shots) sizes.packets = *shots > 0;
    if (request_.gathered) return sizes;
    const Index room = staged_rows(sizes);
    call_.check().require(room > 0, "a row of A from each rank does not fit the ",
                          sizes.staging_bytes, " bytes of staging memory; pass gathered");
    sizes.rows = weave(std::min(turn, room * sizes.rows.strips));
    return sizes;
  }

  /// Multiplies up to `each` rows of every shard, from `first` on.
  [[nodiscard]] GemmPlan launch(const SupplySizes& sizes, Index first, Index each) const {
    const Index length = std::min(each, sizes.rows.length - first);
    Weave rows = sizes.rows;
    rows.length = length;
    rows.rows = std::max<Index>(multiplied_.rows - first, 0);
    if (rows.strips == 1) rows = Weave::none(std::min(rows.rows, length));

    device::Output out = out_;
    out.data = out.at(std::min(first, multiplied_.rows), 0);
    const device::Supply supply = plan_supply(call_.machine(), sizes, length);
    const device::Schedule schedule =
        plan_tiles(call_.machine(), {.rows = rows,
                                     .columns = gemm_.out.columns,
                                     .element_bytes = out.element_bytes,
                                     .depth = multiplied_.columns,
                                     .gated = gemm_.activation == Activation::swiglu,
                                     .channels = supply.channels,
                                     .store_tile = gemm_.tuning.store_tile});
    const Gemm part = weft::part_of(gemm_, {first, 0, rows.rows, gemm_.out.columns});
    device::GemmJob job = call_.local_job(part, out, schedule);
    job.schedule.weave = rows.simplified();
    job.schedule.product.rows = job.schedule.weave.woven_rows();

    device::Source& source = job.source;
    source.supply = supply;
    source.supply.part = rows_from(gemm_.a, first);
    source.supply.deal = deal(sizes, length, each);
    source.supply.landing_step =
        request_.joined == Axis::rows ? Shape{each, 0} : Shape{0, part_of(0).columns};
    request_.gathered ? land_in(*request_.gathered, source) : land_in_staging(sizes, each, source);
    source.weave = Weave{rows.strips, rows.strip_rows, each, length, source.a.rows}.simplified();
    Call agreed = description();
    agreed.store_tile = Shape{first, each};
    agreed.plan = {source.supply.in_packets ? 0 : source.supply.stage_rows,
                   source.supply.chunk_columns.value()};
    return call_.launch(job, agreed, part);
  }

  [[nodiscard]] device::Deal deal(const SupplySizes& sizes, Index length, Index each) const {
    const int rank = call_.rank();
    const bool by_rows = request_.joined == Axis::rows;
    const Shape step = by_rows ? Shape{0, sizes.share_columns} : Shape{sizes.rows.length, 0};
    return {.first = {0, 0, length, sizes.share_columns},
            .step = request_.dealt ? step : Shape{},
            .copies = 1,
            .row = by_rows ? rank * each : 0,
            .column = by_rows ? 0 : part_of(rank).column};
  }

  void land_in(const Matrix& gathered, device::Source& source) const {
    source.a = gathered;
    source.supply.landing = landing_;
  }

  void land_in_staging(const SupplySizes& sizes, Index each, device::Source& source) const {
    const bool is_open = !call_.machine().through_host;
    source.supply.borrows_slots = is_open && !fits_porch(sizes, each);
    const Index offset = call_.peers().mailboxes.porch_offset();
    std::byte* const data = call_.peers().home + offset;
    const Index pitch = staged_pitch(sizes.columns);
    const int bytes = size_of(gemm_.a.type);
    source.a = {data, gemm_.a.type, sizes.rows.strips * each, multiplied_.columns, pitch};
    source.supply.landing = {data, pitch * bytes, bytes, bytes, false, {is_open ? 0 : -1, offset}};
  }

  const GemmCall& call_;
  const Request& request_;
  const Gemm& gemm_;
  device::Output out_;
  Shape whole_;
  Shape multiplied_;
  device::Output landing_{};
};

GemmPlan run(const Request& request, Communicator& comm, Stream stream) {
  const GemmCall call(request.dealt ? "all_to_all_gemm" : "all_gather_gemm", comm, stream);
  call.require_no_group();
  return SuppliedGemm(call, request).run();
}

}  // namespace

GemmPlan all_gather_gemm(const Gemm& gemm, Axis axis, Communicator& comm, Stream stream) {
  return run({gemm, axis, false, {}}, comm, stream);
}

GemmPlan all_gather_gemm(const Gemm& gemm, Axis axis, const Matrix& gathered, Communicator& comm,
                         Stream stream) {
  return run({gemm, axis, false, gathered}, comm, stream);
}

GemmPlan all_to_all_gemm(const Gemm& gemm, Axis split, Communicator& comm, Stream stream) {
  return run({gemm, other(split), true, {}}, comm, stream);
}

GemmPlan all_to_all_gemm(const Gemm& gemm, Axis split, const Matrix& gathered, Communicator& comm,
                         Stream stream) {
  return run({gemm, other(split), true, gathered}, comm, stream);
}

}  // namespace weft
