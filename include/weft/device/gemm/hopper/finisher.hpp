#pragma once

#include <array>
#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// Takes a multiplier's sums from its registers to the outbox. Registers cannot be indexed, so each
/// step is unrolled over the widest tile, and skips the boxes that this one lacks.
///
/// It branches by warp where it can. Once the compiler has lost sight of a warp's convergence, the
/// main loop gets no uniform registers, and takes twice the instructions.
template <bool Swapped>
class Finisher {
 public:
  WEFT_DEVICE Finisher(const GemmJob& job, const BlockPlan& plan, int warp, Shared& shared)
      : job_(job), plan_(plan), warp_(warp), shared_(shared) {}

  WEFT_DEVICE void load_vectors(const Rect& tile) {
    TileVectors& vectors = shared_.vectors[vectors_ ^= 1];
    WEFT_NO_UNROLL
    for (int first = warp_ * warp_lanes; first < boxes() * box_side; first += lanes()) {
      const int i = first + lane();
      const Index column = tile.column + column_of_box(job_, i / box_side) + i % box_side;
      vectors.columns[i] = column_affine(job_.epilogue, column);
    }
    const int row = multiplier_lane();
    if (warp_ < warpgroup_warps) vectors.rows[row] = row_affine(job_, tile.row + row);
    __syncwarp();
  }

  /// A gated tile's results end up in the first half of the sums.
  WEFT_DEVICE void apply_epilogue(Sums& sums) const {
    if (job_.epilogue.has_vectors()) Swapped ? apply_swapped_vectors(sums) : apply_vectors(sums);
    const bool gated = job_.epilogue.gated();
    with_activation(job_.epilogue.activation, [&](const auto& f) WEFT_INLINED {
      for_each_box(boxes(), [&](int first) WEFT_INLINED {
        if (gated && first / sums_per_box % 2 == 1) return;
        WEFT_UNROLL
        for (int i = first; i < first + sums_per_box; ++i) sums[i] = f(sums[i]);
      });
    });
    if (!Swapped && gated) apply_gates(sums);
  }

  WEFT_DEVICE void hand_over(const Sums& sums) {
    const auto columns = static_cast<int>(job_.schedule.tile.columns);
    if (plan_.outbox_overlaps) sync();  // No warp may still read what lay there.
    if (WEFT_USUALLY(job_.out_type == Type::bf16)) {
      fill_outbox([&] { store_narrow<bf16>(sums, columns); });
    } else if (Swapped || job_.out_type == Type::fp16) {
      fill_outbox([&] { store_narrow<fp16>(sums, columns); });
    } else {
      // The outbox holds only two boxes of fp32.
      fill_outbox([&] { store_floats<0>(sums, columns); });
      if (plan_.parts > 1) fill_outbox([&] { store_floats<2>(sums, columns); });
    }
  }

 private:
  WEFT_DEVICE static int lane() { return multiplier_lane() % warp_lanes; }
  [[nodiscard]] WEFT_DEVICE int warp_row() const { return warp_ * warp_rows; }
  [[nodiscard]] WEFT_DEVICE int lanes() const { return plan_.multipliers * warpgroup_lanes; }

  [[nodiscard]] WEFT_DEVICE int boxes() const { return ceil_div(plan_.width, +box_side); }

  WEFT_DEVICE void sync() const { asm volatile("barrier.sync 2, %0;" ::"r"(lanes()) : "memory"); }

  /// Calls `visit(first)` with the number of each box's first sum.
  template <class Visit>
  WEFT_DEVICE static void for_each_box(int boxes, const Visit& visit) {
    WEFT_UNROLL
    for (int box = 0; box < most_boxes; ++box) {
      if (box < boxes) visit(box * sums_per_box);
    }
  }

  WEFT_DEVICE static void apply_gates(Sums& sums) {
    WEFT_UNROLL
    for (int i = 0; i < 2 * sums_per_box; ++i) {
      const int gate = i + i / sums_per_box * sums_per_box;
      sums[i] = sums[gate] * sums[gate + sums_per_box];
    }
  }

  WEFT_DEVICE void apply_vectors(Sums& sums) const {
    sync();
    const TileVectors& vectors = shared_.vectors[vectors_];
    const int row = warp_row() + lane() / 4;
    const std::array<Affine, 2> rows{vectors.rows[row], vectors.rows[row + 8]};
    const Affine* columns = &vectors.columns[lane() % 4 * 2];
    for_each_box(boxes(), [&](int first) {
      WEFT_UNROLL
      for (int i = first; i < first + sums_per_box; ++i) {
        sums[i] = finish(sums[i], rows[i / 2 % 2], columns[i / 4 * 8 + i % 2]);
      }
    });
  }

  WEFT_DEVICE void apply_swapped_vectors(Sums& sums) const {
    constexpr int half = 2 * sums_per_box;
    sync();
    const TileVectors& vectors = shared_.vectors[vectors_];
    const Affine* first = &vectors.columns[swapped_column(warp_) + lane() / 4];
    const std::array<Affine, 4> columns{first[0], first[8], first[box_side], first[box_side + 8]};
    const Affine* rows = &vectors.rows[lane() % 4 * 2];
    WEFT_UNROLL
    for (int i = 0; i < 2 * half; ++i) {
      sums[i] = finish(sums[i], rows[i % half / 4 * 8 + i % 2], columns[i / half * 2 + i / 2 % 2]);
    }
  }

  template <class Store>
  WEFT_DEVICE void fill_outbox(const Store& store) {
    shared_.outbox_ring.await_empty(outbox_);
    __syncwarp();
    if (Swapped || warp_row() < job_.schedule.tile.rows) store();
    Senders::show_outbox();
    __syncwarp();
    shared_.outbox_ring.mark_full(outbox_);
    outbox_.advance();
    outbox_.keep_below(1);
  }

  template <class Half>
  WEFT_DEVICE void store_narrow(const Sums& sums, int columns) const {
    if (Swapped) return store_swapped<Half>(sums);
    auto* row = reinterpret_cast<Half*>(
        shared_.outbox(plan_).at(warp_row() + lane() % 16, lane() / 16 * 16));
    WEFT_UNROLL
    for (int i = 0; i < int{std::tuple_size_v<Sums>}; i += 8) {
      if (i % sums_per_box == 0 && 2 * i >= columns) break;
      const auto pair = [&](int j) { return narrow_word<Half>({sums[i + j], sums[i + j + 1]}); };
      const std::array<std::uint32_t, 4> pairs{pair(0), pair(2), pair(4), pair(6)};
      if (2 * i < columns) store_16x16(row + 2 * i, pairs);
    }
  }

  template <class Half>
  WEFT_DEVICE void store_swapped(const Sums& sums) const {
    constexpr int half = 2 * sums_per_box;
    const int column = swapped_column(warp_) + lane() / 8 % 2 * 8 + lane() / 16 * box_side;
    std::byte* row = shared_.outbox(plan_).at(lane() % 8, 2L * column);
    WEFT_UNROLL
    for (int i = 0; i < half - 4; i += 4, row += 8L * plan_.outbox_pitch) {
      const auto pair = [&](int j) { return narrow_word<Half>({sums[i + j], sums[i + j + 1]}); };
      const std::array<std::uint32_t, 4> pairs{pair(0), pair(2), pair(half), pair(half + 2)};
      if (2 * i < job_.schedule.tile.rows) store_transposed(row, pairs);
    }
  }

  template <int FirstBox>
  WEFT_DEVICE void store_floats(const Sums& sums, int columns) const {
    const Rows rows = shared_.outbox(plan_).from(warp_row() + lane() / 4, lane() % 4 * 8);
    WEFT_UNROLL
    for (int pair = 0; pair < sums_per_box; ++pair) {
      const int i = FirstBox * sums_per_box + 2 * pair;
      if (i / 8 * 16 >= columns) break;
      *reinterpret_cast<float2*>(rows.at(pair % 2 * 8, pair / 2 * 32)) = {sums[i], sums[i + 1]};
    }
  }

  const GemmJob& job_;
  const BlockPlan& plan_;
  int warp_;
  Shared& shared_;
  Handover::Position outbox_;
  int vectors_ = 0;
};

}  // namespace weft::device::inline nvidia::hopper
