#pragma once

#include <algorithm>
#include <array>

#include "weft/device/exchange_job.hpp"
#include "weft/device/gemm/schedule.hpp"
#include "weft/device/gemm/weave.hpp"
#include "weft/epilogues.hpp"
#include "weft/matrix.hpp"

namespace weft::device {

/// Which part of a matrix each rank gets, and where that begins in its own.
struct Deal {
  Rect first;  ///< Rank 0's.
  Shape step;
  int copies;  ///< How many ranks in a row get the same.
  Index row;
  Index column;

  [[nodiscard]] constexpr Rect share_of(int rank) const {
    return first.moved(rank / copies * step.rows, rank / copies * step.columns);
  }
  [[nodiscard]] constexpr bool same_for_all() const { return step == Shape{}; }
};

/// How the ranks' parts of A are delivered while the product runs. Each stage takes `stage_rows` of
/// every part. Nothing can be multiplied before the first of those rows are in, so they come in
/// `chunks` stages, from left to right. Only `part` and where it lands differ by rank.
struct Supply {
  int stages;  ///< 0 if A is there from the start.
  int chunks;
  int channels;
  Index stage_rows;
  Index stage_woven_rows;
  Index chunk_columns;
  Index columns;  ///< Of the widest share.
  ConstMatrix part;
  Deal deal;
  bool borrows_slots;  ///< A lands in the memory of the channels' slots.
  Output landing;

  /// How many stages it takes to deliver a woven row as far as column `k`.
  [[nodiscard]] constexpr int stages_for(Index woven_row, Index k) const {
    const Index band = woven_row / stage_woven_rows;
    const Index last =
        band == 0 ? std::min<Index>(k / chunk_columns, chunks - 1) : chunks - 1 + band;
    return static_cast<int>(std::min<Index>(last + 1, stages));
  }
};

/// The second stage of a fused kernel: the operands of the main loop.
struct Source {
  ConstMatrix a;
  ConstMatrix b;
  Weave weave;  ///< Of `a`.
  Supply supply;
};

/// What finishes an accumulator; see weft::Gemm.
struct Epilogue {
  Vector row_scale;
  Vector row_bias;
  Vector column_scale;
  Vector column_bias;
  Activation activation;

  [[nodiscard]] constexpr bool has_vectors() const {
    return row_scale.data != nullptr || row_bias.data != nullptr || column_scale.data != nullptr ||
           column_bias.data != nullptr;
  }
  /// Column j of the result then takes columns j and j + `product.columns` of B.
  [[nodiscard]] constexpr bool gated() const { return activation == Activation::swiglu; }
};

/// Where finished tiles go.
struct Route {
  enum Kind { local, all_reduce, reduce_scatter, all_gather, all_to_all };

  Kind kind;
  int packet_shots;  ///< Of a reduction; 0 if it goes through the slots.
  Index row;         ///< With `column`, where this rank's product begins in the whole matrix.
  Index column;
  bool multipliers_reduce;  ///< On Hopper, between their tiles, instead of the senders.
  int sections;
  std::array<Deal, 3> deals;  ///< Of an all-to-all, for each section of the whole.
};

struct GemmJob {
  Schedule schedule;
  Source source;
  Epilogue epilogue;
  Type out_type;
  Route route;
  ExchangeJob exchange;
  Output out;
  RmsNorm norm;

  [[nodiscard]] constexpr bool is_supplied() const { return source.supply.stages > 0; }
  [[nodiscard]] constexpr bool normalises() const { return norm.weight.size > 0; }
  [[nodiscard]] constexpr bool is_collective() const {
    return route.kind != Route::local || is_supplied() || normalises();
  }
};

}  // namespace weft::device
