#pragma once

#include "weft/device/exchange_job.hpp"
#include "weft/device/gemm/schedule.hpp"
#include "weft/matrix.hpp"

namespace weft::device {

/// The second stage of a fused kernel: the operands of the main loop.
struct Source {
  ConstMatrix a;
  ConstMatrix b;
};

/// The vectors that finish an accumulator; see weft::Gemm.
struct Epilogue {
  Vector row_scale;
  Vector row_bias;
  Vector column_scale;
  Vector column_bias;

  [[nodiscard]] constexpr bool changes_values() const {
    return row_scale.data != nullptr || row_bias.data != nullptr || column_scale.data != nullptr ||
           column_bias.data != nullptr;
  }
};

/// Where finished tiles go.
struct Route {
  enum Kind { local, all_reduce, all_gather, all_to_all };

  Kind kind;
  Index row;  ///< With `column`, where this rank's product begins in the whole matrix.
  Index column;
  Shape share;  ///< In an all-to-all, rank p's output is this much of the whole, at p * step.
  Shape step;
};

struct GemmJob {
  Schedule schedule;
  Source source;
  Epilogue epilogue;
  Type out_type;
  Route route;
  ExchangeJob exchange;
};

}  // namespace weft::device
