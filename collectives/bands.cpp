#include "collectives/bands.hpp"

#include <algorithm>

#include "collectives/convoy.hpp"

namespace weft {

namespace {

using device::Weave;

constexpr Index least_band_bytes = 512 << 10;
constexpr Index row_multiple = 8;  // Of elements, so that a band's rows begin on 16 bytes.

Index pitch_of(Index columns) {
  return columns > row_multiple ? round_up(columns, row_multiple) : columns;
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

/// The bands of a call, the two places in which they wait by turns, and the two streams.
class Pipeline {
 public:
  /// A band takes some of `extent` lines, of `line_bytes` each, and best a multiple of `grain`.
  /// `is_staged` says whether it must fit the staging memory.
  Pipeline(const GemmCall& call, const Gemm& gemm, Index extent, Index line_bytes, Index grain,
           bool is_staged, std::string_view advice = "")
      : call_(call), state_(call.state()) {
    // The first band's product and the last one's journey overlap with nothing.
    const Index wanted_bands = getenv("X_B") ? atoi(getenv("X_B")) : 12;
    const Index room = std::min(gemm.tuning.staging_bytes.value_or(place_bytes()), place_bytes());
    line_bytes = std::max<Index>(line_bytes, 1);
    const Index fitting = is_staged ? room / line_bytes : extent + grain;
    call.check().require(fitting > 0, "over a slow link, ", line_bytes, " bytes travel together, ",
                         "which do not fit the ", room, " bytes of staging memory", advice);
    length_ = round_up(
        std::max(ceil_div(extent, wanted_bands), ceil_div(least_band_bytes, line_bytes)), grain);
    for (const Index multiple : {grain, row_multiple, Index{1}}) {
      if (length_ > fitting && fitting >= multiple) length_ = fitting / multiple * multiple;
    }
    length_ = std::clamp<Index>(extent, 1, length_);
    bands_ = std::max<Index>(ceil_div(extent, length_), 1);
    const int teams = state_.machine.teams;
    forks_ = bands_ > 1 && state_.machine.backend != Backend::cpu && teams >= 4;
    carriers_ = forks_ ? std::max(teams / 32 * 2, 2) : teams;
    if (forks_ && getenv("X_C")) carriers_ = atoi(getenv("X_C"));
  }

  [[nodiscard]] Index bands() const { return bands_; }
  [[nodiscard]] Range band(Index number) const { return {number * length_, length_}; }
  [[nodiscard]] bool forks() const { return forks_; }
  [[nodiscard]] int multipliers() const { return state_.machine.teams - (forks_ ? carriers_ : 0); }

  [[nodiscard]] std::uint32_t sign(Call description) const {
    description.store_tile = Shape{length_, bands_};
    return call_.sign(description);
  }

  [[nodiscard]] Matrix place(Index number, Type type, Shape shape) const {
    std::byte* const first = state_.peers.home + state_.peers.mailboxes.porch_offset();
    return {first + number % 2 * place_bytes(), type, shape.rows, shape.columns,
            pitch_of(shape.columns)};
  }

  /// Makes each stream wait for what the other has been given so far.
  void align_streams() const {
    if (!forks_) return;
    state_.device->follow(call_.stream(), side_stream());
    state_.device->follow(side_stream(), call_.stream());
  }

  /// `load(convoy, number)` adds the cargoes of a band.
  template <class Load>
  void run(const Load& load) const {
    launch_collective(state_, call_.stream(), [&] {
      align_streams();
      Convoy convoy(state_, forks_ ? side_stream() : call_.stream(), carriers_);
      for (Index number = 0; number < bands_; ++number) load(convoy, number);
      convoy.finish();
      if (forks_) state_.device->follow(side_stream(), call_.stream());
    });
  }

 private:
  [[nodiscard]] Index place_bytes() const { return state_.peers.mailboxes.staging_bytes / 2; }

  /// A stream that has joined a capture stays in it to the end, so eager calls have another.
  [[nodiscard]] Stream side_stream() const {
    return state_.side_streams.at(state_.device->is_capturing() ? 1 : 0);
  }

  const GemmCall& call_;
  detail::State& state_;
  Index length_ = 1;
  Index bands_ = 1;
  bool forks_ = false;
  int carriers_ = 1;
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
  const Index line = axis == Axis::rows ? pitch_of(largest.columns) : largest.rows;
  const Pipeline pipeline(call, gemm, largest.along(axis), line * size_of(gemm.out.type),
                          largest_store_tile.along(axis), true);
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
  const Pipeline pipeline(
      call, gemm, block.rows,
      strips * pitch_of(inflow.largest_multiplied.columns) * size_of(gemm.a.type),
      std::max<Index>(largest_store_tile.rows / strips, 1), !inflow.gathered, "; pass gathered");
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
