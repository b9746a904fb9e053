#include "collectives/bands.hpp"

#include <algorithm>
#include <limits>

#include "collectives/band_plan.hpp"
#include "collectives/convoy.hpp"
#include "collectives/tile_model.hpp"

namespace weft {

namespace {

using device::Weave;

Index pitch_of(Index columns) {
  return columns > band_row_multiple ? round_up(columns, band_row_multiple) : columns;
}

Rect band_of(const Rect& block, Axis axis, Range band) {
  const Rect lines = axis == Axis::rows
                         ? Rect{block.row + band.first, block.column, band.count, block.columns}
                         : Rect{block.row, block.column + band.first, block.rows, band.count};
  const Rect inside = intersect(block, lines);
  return inside.empty() ? Rect{} : inside;
}

Matrix band_of(const Matrix& block, Axis axis, Range band) {
  return block.part(band_of(all_of(block.shape()), axis, band));
}

std::vector<Matrix> bands_of(std::vector<Matrix> blocks, Axis axis, Range band) {
  for (Matrix& block : blocks) block = band_of(block, axis, band);
  return blocks;
}

Index place_bytes(const GemmCall& call) { return call.peers().mailboxes.staging_bytes / 2; }

/// How many lines fit one of the places in which bands wait.
Index lines_that_fit(const GemmCall& call, const Gemm& gemm, Index line_bytes,
                     std::string_view advice) {
  const Index room =
      std::min(gemm.tuning.staging_bytes.value_or(place_bytes(call)), place_bytes(call));
  call.check().require(line_bytes <= room, "over a slow link, ", line_bytes,
                       " bytes travel together, ", "which do not fit the ", room,
                       " bytes of staging memory", advice);
  return room / line_bytes;
}

/// The bands of a call, the two places in which they wait by turns, and the two streams.
class Pipeline {
 public:
  Pipeline(const GemmCall& call, const Lines& lines)
      : call_(call), state_(call.state()), plan_(plan_bands(state_.machine, lines)) {}

  [[nodiscard]] Index bands() const { return plan_.bands; }
  [[nodiscard]] Range band(Index number) const { return {number * plan_.length, plan_.length}; }
  [[nodiscard]] bool forks() const { return plan_.forks; }
  [[nodiscard]] int multipliers() const { return plan_.multipliers; }

  [[nodiscard]] std::uint32_t sign(Call description) const {
    description.store_tile = Shape{plan_.length, plan_.bands};
    return call_.sign(description);
  }

  [[nodiscard]] Matrix place(Index number, Type type, Shape shape) const {
    std::byte* const first = state_.peers.home + state_.peers.mailboxes.porch_offset();
    return {first + number % 2 * place_bytes(call_), type, shape.rows, shape.columns,
            pitch_of(shape.columns)};
  }

  /// Makes each stream wait for what the other has been given so far.
  void align_streams() const {
    if (!forks()) return;
    state_.device->follow(call_.stream(), side_stream());
    state_.device->follow(side_stream(), call_.stream());
  }

  /// `load(convoy, number)` adds the cargoes of a band.
  template <class Load>
  void run(const Load& load) const {
    launch_collective(state_, call_.stream(), [&] {
      align_streams();
      Convoy convoy(state_, forks() ? side_stream() : call_.stream(), plan_.carriers);
      for (Index number = 0; number < bands(); ++number) load(convoy, number);
      convoy.finish();
      if (forks()) state_.device->follow(side_stream(), call_.stream());
    });
  }

 private:
  /// A stream that has joined a capture stays in it to the end, so eager calls have another.
  [[nodiscard]] Stream side_stream() const {
    return state_.side_streams.at(state_.device->is_capturing() ? 1 : 0);
  }

  const GemmCall& call_;
  detail::State& state_;
  BandPlan plan_;
};

/// Multiplies the same rows of each shard of A, which lie `a_stride` rows apart in `gemm.a`, and
/// `stride` rows apart in all else.
GemmPlan multiply_strips(const GemmCall& call, const Gemm& gemm, Index stride, Index a_stride,
                         Range band, int teams) {
  GemmPlan plan;
  const Index tile_rows = gemm.tuning.store_tile.value_or(largest_store_tile).rows;
  const Index most = std::min<Index>(device::max_ranks, tile_rows);
  for (Index shard = 0; shard * stride + band.first < gemm.out.rows; shard += most) {
    const Index first = shard * stride + band.first;
    const auto shards = static_cast<int>(std::min(most, ceil_div(gemm.out.rows - first, stride)));
    const Index length = std::min(band.count, stride - band.first);
    const Index rows = std::min(gemm.out.rows - first, (shards - 1) * stride + length);
    Gemm part = part_of(gemm, {first, 0, rows, gemm.out.columns});
    part.a = rows_from(gemm.a, shard * a_stride);
    part.out = gemm.out.part({first, 0, rows, gemm.out.columns});
    Weave weave = Weave::none(rows);
    if (shards > 1) {
      weave = {shards, plan_weave(shards, shards * length, tile_rows).strip_rows, stride, length,
               rows};
    }
    plan = call.multiply(part, weave, a_stride, teams);
  }
  return plan;
}

}  // namespace

bool goes_in_bands(const GemmCall& call, Shape whole, Type type) {
  const bool is_long = whole.elements() >= 4 * least_band_bytes / size_of(type);
  return call.state().spans_hosts() || (call.machine().through_host && call.size() > 1 && is_long);
}

GemmPlan multiply_and_send(const GemmCall& call, const Gemm& gemm, const Outflow& outflow,
                           const Call& description) {
  const Shape largest = outflow.largest_product;
  const Axis longer = largest.rows >= largest.columns ? Axis::rows : Axis::columns;
  const Axis axis = outflow.split ? other(*outflow.split) : longer;
  const int unit = size_of(gemm.out.type);
  const Index line_bytes =
      std::max<Index>(axis == Axis::rows ? pitch_of(largest.columns) : largest.rows, 1) * unit;
  const auto cycles = [&](const Machine& share, Index length) {
    const Rect band = band_of(all_of(largest), axis, {0, length});
    return product_cycles(share, {Weave::none(band.rows), band.columns, unit});
  };
  const Pipeline pipeline(call, {largest.along(axis), line_bytes, axis == Axis::rows ? 128 : 64,
                                 lines_that_fit(call, gemm, line_bytes, ""), cycles});
  const auto computed = [&](Index number) {
    return band_of(all_of(outflow.product), axis, pipeline.band(number));
  };
  GemmPlan plan;
  const auto multiply = [&](Index number) {
    const Rect rect = computed(number);
    Gemm part = part_of(gemm, rect);
    part.a = gemm.a.part({rect.row, 0, rect.rows, gemm.a.columns});
    part.out = pipeline.place(number, gemm.out.type, rect.shape());
    part.accumulate = false;
    const GemmPlan used = call.multiply(part, Weave::none(rect.rows), 0, pipeline.multipliers());
    if (number == 0) plan = used;
  };
  // Beside the convoy, a band is multiplied while the one before it is loaded.
  const auto prepare = [&](Index number) {
    if (number == 0 || !pipeline.forks()) multiply(number);
    pipeline.align_streams();
    if (pipeline.forks() && number + 1 < pipeline.bands()) multiply(number + 1);
  };

  const std::uint32_t signature = pipeline.sign(description);
  pipeline.run([&](Convoy& convoy, Index number) {
    const Range band = pipeline.band(number);
    const Rect rect = computed(number);
    const Matrix place = pipeline.place(number, gemm.out.type, rect.shape());
    for (const Section& section : outflow.sections) {
      Cargo cargo{.form = outflow.form,
                  .largest = band_of(all_of(section.largest), axis, band).shape(),
                  .sent = {},
                  .received = bands_of(section.received, axis, band),
                  .type = gemm.out.type,
                  .signature = signature,
                  .accumulates = gemm.accumulate};
      for (const Rect& block : section.sent) {
        cargo.sent.push_back(place.part(band_of(block, axis, band).moved(-rect.row, -rect.column)));
      }
      if (&section == &outflow.sections.front()) cargo.before = [&, number] { prepare(number); };
      convoy.add(std::move(cargo));
    }
  });
  plan.launches = static_cast<int>(pipeline.bands());
  return plan;
}

GemmPlan receive_and_multiply(const GemmCall& call, const Gemm& gemm, const Inflow& inflow,
                              const Call& description) {
  const int ranks = call.size();
  const bool by_rows = inflow.joined == Axis::rows;
  const int strips = by_rows ? ranks : 1;
  const Shape block = shard(inflow.largest_multiplied, inflow.joined, 0, ranks).shape();
  const Index line_bytes = strips *
                           std::max<Index>(pitch_of(inflow.largest_multiplied.columns), 1) *
                           size_of(gemm.a.type);
  const Pipeline pipeline(
      call, {block.rows, line_bytes, std::max<Index>(largest_store_tile.rows / strips, 1),
             inflow.gathered ? std::numeric_limits<Index>::max()
                             : lines_that_fit(call, gemm, line_bytes, "; pass gathered")});
  GemmPlan plan;
  const std::uint32_t signature = pipeline.sign(description);
  pipeline.run([&](Convoy& convoy, Index number) {
    const Range band = pipeline.band(number);
    const Index a_stride = inflow.gathered ? block.rows : band.count;
    const Matrix a =
        inflow.gathered
            ? band_of(*inflow.gathered, Axis::rows, {band.first, inflow.multiplied.rows})
            : pipeline.place(number, gemm.a.type, {strips * band.count, inflow.multiplied.columns});
    Cargo cargo{.form = inflow.form,
                .largest = band_of(all_of(block), Axis::rows, band).shape(),
                .sent = bands_of(inflow.sent, Axis::rows, band),
                .received = {},
                .signature = signature};
    for (int sender = 0; sender < ranks; ++sender) {
      Rect rect = band_of(shard(inflow.multiplied, inflow.joined, sender, ranks), Axis::rows, band);
      rect.row = by_rows && !rect.empty() ? sender * a_stride : 0;
      cargo.received.push_back(a.part(rect));
    }
    cargo.after = [&, number, band, a, a_stride] {
      pipeline.align_streams();
      Gemm landed = gemm;
      landed.a = a;
      // A lone band has all rows, as they lie.
      const Index rows = std::max<Index>(inflow.multiplied.rows, 1);
      const bool is_woven = by_rows && pipeline.bands() > 1;
      const GemmPlan used =
          multiply_strips(call, landed, is_woven ? block.rows : rows, a_stride,
                          pipeline.bands() > 1 ? band : Range{0, rows}, pipeline.multipliers());
      if (number == 0) plan = used;
    };
    convoy.add(std::move(cargo));
  });
  plan.launches = static_cast<int>(pipeline.bands());
  return plan;
}

void sum_across_hosts(const GemmCall& call, const ConstMatrix& send, const Matrix& recv,
                      const Call& description) {
  const std::uint32_t signature = call.sign(description);
  launch_collective(call.state(), call.stream(), [&] {
    Convoy convoy(call.state(), call.stream(), call.machine().teams);
    convoy.add({.form = Cargo::whole,
                .largest = send.shape(),
                .sent = {as_cargo(send)},
                .received = {recv},
                .type = recv.type,
                .signature = signature});
    convoy.finish();
  });
}

}  // namespace weft
