#pragma once

#include <array>
#include <cstdint>

#include "weft/device/gemm/hopper/block.hpp"

namespace weft::device::inline nvidia::hopper {

/// A warpgroup that multiplies 64 rows of each tile and leaves them, finished, in the outbox.
template <class T, Major A, Major B>
class Multiplier {
 public:
  WEFT_DEVICE Multiplier(const GemmJob& job, Shared& shared) : job_(job), shared_(shared) {}

  WEFT_DEVICE void run() {
    Sums sums{};
    job_.schedule.for_each_tile(team_index(), [&](const Rect& tile) {
      const bool has_vectors = job_.epilogue.changes_values();
      multiply(sums, [&] {
        if (has_vectors) load_vectors(tile);
      });
      if (has_vectors) {
        hand_over_with_vectors(sums);
      } else {
        hand_over([&](int i) { return sums[i]; });
      }
    });
  }

 private:
  WEFT_DEVICE static int lane() { return static_cast<int>(threadIdx.x) % warp_lanes; }
  WEFT_DEVICE static int warp_row() { return static_cast<int>(threadIdx.x) / warp_lanes * 16; }

  /// Calls `meanwhile` when the last instructions have been started.
  template <class Meanwhile>
  WEFT_DEVICE void multiply(Sums& sums, const Meanwhile& meanwhile) {
    // The broadcast tells the compiler that the value is uniform, as descriptors must be.
    const int warpgroup = __shfl_sync(~0U, static_cast<int>(threadIdx.x) / warpgroup_lanes, 0);
    const int steps = stages_per_tile(job_);
    StageRing::Position previous;
    WEFT_NO_UNROLL
    for (int step = 0; step < steps; ++step, stage_.advance()) {
      shared_.stage_ring.await_full(stage_);
      const Stage& stage = shared_.stages[stage_.slot];
      wgmma_begin();
      WEFT_UNROLL
      for (int i = 0; i < box_side / instruction_depth; ++i) {
        wgmma<T, A, B>(sums, describe<A>(&stage.a[warpgroup], i), describe<B>(stage.b.data(), i),
                       step > 0 || i > 0);
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > 0) release(previous);
      previous = stage_;
    }
    meanwhile();
    wgmma_wait<0>();
    release(previous);
    pin(sums);
  }

  /// A stage is refilled by both blocks of a pair, so each warp tells both.
  WEFT_DEVICE void release(StageRing::Position stage) {
    const auto block = static_cast<std::uint32_t>(lane());
    if (block < cluster_size()) shared_.stage_ring.mark_empty_in(block, stage);
  }

  WEFT_DEVICE void load_vectors(const Rect& tile) {
    static_assert(multiplier_lanes == tile_columns);
    TileVectors& vectors = shared_.vectors[vectors_ ^= 1];
    const int i = static_cast<int>(threadIdx.x);
    vectors.columns[i] = column_affine(job_.epilogue, tile.column + i);
    if (i < tile_rows) vectors.rows[i] = row_affine(job_.epilogue, tile.row + i);
    __syncwarp();
  }

  WEFT_DEVICE void hand_over_with_vectors(const Sums& sums) {
    asm volatile("barrier.sync 2, %0;" ::"n"(multiplier_lanes) : "memory");
    const TileVectors& vectors = shared_.vectors[vectors_];
    const int row = warp_row() + lane() / 4;
    const std::array<Affine, 2> rows{vectors.rows[row], vectors.rows[row + 8]};
    const Affine* columns = &vectors.columns[lane() % 4 * 2];
    hand_over([&](int i) { return finish(sums[i], rows[i / 2 % 2], columns[i / 4 * 8 + i % 2]); });
  }

  /// `result(i)` is what becomes of sum i.
  template <class Result>
  WEFT_DEVICE void hand_over(const Result& result) {
    if (job_.out_type == Type::bf16) {
      fill_outbox([&] { store_narrow<bf16>(result); });
    } else if (job_.out_type == Type::fp16) {
      fill_outbox([&] { store_narrow<fp16>(result); });
    } else {
      // The outbox holds only half a tile of fp32.
      fill_outbox([&] { store_floats<0>(result); });
      if (job_.schedule.tile.columns > tile_columns / 2)
        fill_outbox([&] { store_floats<1>(result); });
    }
  }

  template <class Store>
  WEFT_DEVICE void fill_outbox(const Store& store) {
    shared_.outbox_ring.await_empty(outbox_);
    __syncwarp();
    store();
    Senders::show_outbox();
    __syncwarp();
    shared_.outbox_ring.mark_full(outbox_);
    outbox_.advance();
  }

  template <class Half, class Result>
  WEFT_DEVICE void store_narrow(const Result& result) {
    auto* row = reinterpret_cast<Half*>(shared_.outbox[warp_row() + lane() % 16].data());
    WEFT_UNROLL
    for (int column = 0; column < tile_columns; column += 16) {
      const auto pair = [&](int i) {
        return narrow_word<Half>({result(column / 2 + 2 * i), result(column / 2 + 2 * i + 1)});
      };
      store_16x16(row + column + lane() / 16 * 8, {pair(0), pair(1), pair(2), pair(3)});
    }
  }

  template <int Part, class Result>
  WEFT_DEVICE void store_floats(const Result& result) {
    WEFT_UNROLL
    for (int pair = 0; pair < 32; ++pair) {
      const int row = warp_row() + lane() / 4 + pair % 2 * 8;
      const int i = 64 * Part + 2 * pair;
      auto* pairs = reinterpret_cast<float2*>(shared_.outbox[row].data());
      pairs[pair / 2 * 4 + lane() % 4] = {result(i), result(i + 1)};
    }
  }

  const GemmJob& job_;
  Shared& shared_;
  StageRing::Position stage_;
  Handover::Position outbox_;
  int vectors_ = 0;
};

}  // namespace weft::device::inline nvidia::hopper
