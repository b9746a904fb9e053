#pragma once

#include <algorithm>
#include <array>

#include "weft/device/divisor.hpp"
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
  static constexpr int element_bytes = 2;

  int stages;  ///< 0 if A is there from the start.
  int chunks;
  int channels;
  Index stage_rows;
  Divisor stage_woven_rows;
  Divisor chunk_columns;
  Index columns;       ///< Of the widest share.
  Shape window_shape;  ///< What one channel carries of each share in a stage.
  Divisor windows_across;
  bool in_packets;    ///< There is then one stage.
  Divisor row_packs;  ///< Of a window.
  Divisor window_packs;
  ConstMatrix part;
  Deal deal;
  Shape landing_step;  ///< From where one rank's share lands to where the next one's does.
  bool borrows_slots;  ///< A lands in the memory of the channels' slots.
  Output landing;

  /// How many stages it takes to deliver a woven row as far as column `k`.
  [[nodiscard]] constexpr int stages_for(Index woven_row, Index k) const {
    const int band = stage_woven_rows.quotient(static_cast<int>(woven_row));
    const int chunk = band == 0 ? chunk_columns.quotient(static_cast<int>(k)) : chunks;
    return std::min(std::min(chunk, chunks - 1) + band + 1, stages);
  }

  [[nodiscard]] constexpr Rect window(int stage, int channel) const {
    const bool is_chunk = stage < chunks;
    const Rect whole{is_chunk ? 0 : (stage - chunks + 1) * stage_rows,
                     is_chunk ? Index{stage} * chunk_columns.value() : 0, stage_rows,
                     is_chunk ? chunk_columns.value() : columns};
    const Index width = window_shape.columns * (is_chunk ? 1 : chunks);
    const Rect own{whole.row + windows_across.quotient(channel) * window_shape.rows,
                   whole.column + windows_across.remainder(channel) * width, window_shape.rows,
                   width};
    return intersect(own, intersect(whole, all_of(deal.first.shape())));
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
  Index gate_offset;  ///< If gated, column j of the result takes columns j and j + this of B.

  [[nodiscard]] constexpr bool has_vectors() const {
    return row_scale.data != nullptr || row_bias.data != nullptr || column_scale.data != nullptr ||
           column_bias.data != nullptr;
  }
  [[nodiscard]] constexpr bool is_empty() const {
    return !has_vectors() && activation == Activation::none;
  }
  [[nodiscard]] constexpr bool gated() const { return activation == Activation::swiglu; }
};

/// Where finished tiles go.
struct Route {
  enum Kind { local, all_reduce, reduce_scatter, all_gather, all_to_all };

  Kind kind;
  PacketShares packets;  ///< Of a reduction.
  Index row;             ///< With `column`, where this rank's product begins in the whole matrix.
  Index column;
  int sections;
  std::array<Deal, 3> deals;  ///< Of an all-to-all, for each section of the whole.
};

/// Jobs that run the same code around the main loop. Where few lanes run that, it is compiled once
/// for each family, which keeps it short and its state in registers.
enum class Family { any, local, supplied, delivered, reduced_in_slices, reduced_in_packets };

struct GemmJob {
  Schedule schedule;
  Source source;
  Epilogue epilogue;
  Type out_type;
  Route route;
  ExchangeJob exchange;
  Output out;
  RmsNorm norm;
  bool fills_device;  ///< The rank may use all of it, so overlapping kernels exceed no share.

  [[nodiscard]] constexpr bool is_supplied() const { return source.supply.stages > 0; }
  [[nodiscard]] constexpr bool normalises() const { return norm.weight.size > 0; }
  [[nodiscard]] constexpr Family family() const {
    if (route.kind == Route::local) return is_supplied() ? Family::supplied : Family::local;
    if (route.kind == Route::all_gather || route.kind == Route::all_to_all)
      return Family::delivered;
    return route.packets.kind == PacketShares::none ? Family::reduced_in_slices
                                                    : Family::reduced_in_packets;
  }
  /// `Known` may be Family::any.
  template <Family Known>
  [[nodiscard]] constexpr bool is(Family wanted) const {
    return (Known == Family::any ? family() : Known) == wanted;
  }
  [[nodiscard]] constexpr bool is_collective() const {
    return route.kind != Route::local || is_supplied() || normalises();
  }
};

}  // namespace weft::device
