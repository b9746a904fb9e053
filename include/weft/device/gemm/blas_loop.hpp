#pragma once

#include <cblas.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/epilogue_kernels.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/gemm/supplier.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline cpu {

/// The CPU's main loop. BLAS has no 16-bit floats, so it widens panels that stay in the cache and
/// has sgemm accumulate a tile from them.
class BlasLoop {
 public:
  /// Grows to fit the plan's tile; keep it between calls.
  struct Scratch {
    std::vector<float> a, b, sums;
    std::vector<float> column_scales, column_biases;
    std::vector<std::byte> outbox;
  };

  BlasLoop(const GemmJob& job, const CustomEpilogue& custom, Scratch& scratch)
      : job_(job), custom_(custom), scratch_(scratch) {}

  void multiply(const Rect& unclipped) {
    const Rect tile = job_.schedule.clip(unclipped);
    if (tile.empty()) return;
    await_rows(WholeTeam{}, job_, tile);
    pitch_ = halves() * tile.columns;
    float* sums = room(scratch_.sums, tile.rows * pitch_);
    const Source& source = job_.source;
    const Index k = source.a.columns;
    if (k == 0) std::fill_n(sums, tile.rows * pitch_, 0.0F);
    // sgemm repacks A for each panel of B, so a tall tile wants wide panels.
    const Index width = std::max(min_panel_width, 4 * tile.rows);
    for (Index depth = 0; depth < k; depth += panel_depth) {
      const Index deep = std::min(panel_depth, k - depth);
      const Panel a =
          widen_panel(source.a, source.weave, {tile.row, depth, tile.rows, deep}, scratch_.a);
      for (Index at = 0, wide = 0; at < pitch_; at += wide) {
        wide = std::min(width, tile.columns - at % tile.columns);
        const Panel b = widen_panel(source.b, Weave::none(k),
                                    {depth, column_of_b(tile, at), deep, wide}, scratch_.b);
        cblas_sgemm(CblasRowMajor, a.layout, b.layout, static_cast<int>(tile.rows),
                    static_cast<int>(wide), static_cast<int>(deep), 1, a.data, a.pitch, b.data,
                    b.pitch, depth == 0 ? 0 : 1, sums + at, static_cast<int>(pitch_));
      }
    }
    load_column_vectors(tile);
  }

  Rows take(const Rect& tile, const Rect& part) {
    const Index pitch = extent_of(part, job_.out.element_bytes).padded_bytes();
    std::byte* bytes = room(scratch_.outbox, part.rows * pitch + pack_bytes);
    const Rows outbox{bytes + -reinterpret_cast<std::uintptr_t>(bytes) % pack_bytes, pitch};
    if (part.empty()) return outbox;
    const Index columns = part.columns;
    for (Index row = 0; row < part.rows; ++row) {
      const float* results = finish_row(part.row + row, part.column, part.row - tile.row + row,
                                        {part.column - tile.column, columns});
      visit_float(job_.out_type, [&](auto tag) {
        using T = decltype(tag);
        T* out = reinterpret_cast<T*>(outbox.at(row, 0));
        for (Index i = 0; i < columns; ++i) out[i] = narrow<T>(results[i]);
      });
    }
    return outbox;
  }

  static void give_back(bool /*more_tiles*/) {}

 private:
  static constexpr Index panel_depth = 640;
  static constexpr Index min_panel_width = 128;

  struct Panel {
    const float* data;
    int pitch;
    CBLAS_TRANSPOSE layout;
  };

  template <class T>
  static T* room(std::vector<T>& vector, Index count) {
    vector.resize(std::max(vector.size(), static_cast<std::size_t>(count)));
    return vector.data();
  }

  /// A row of sums has the gates of a gated tile, and then the other half.
  [[nodiscard]] Index halves() const { return job_.epilogue.gated() ? 2 : 1; }

  [[nodiscard]] Index column_of_b(const Rect& tile, Index sum) const {
    return tile.column + sum % tile.columns + sum / tile.columns * job_.epilogue.gate_offset;
  }

  /// Keeps the matrix's layout, so that reads and writes both run along memory.
  static Panel widen_panel(const ConstMatrix& whole, const Weave& weave, const Rect& woven,
                           std::vector<float>& into) {
    const bool column_major = whole.row_stride < whole.column_stride;
    // A pitch of a power of two would put a column of the panel in one cache set.
    const Index pitch = round_up<Index>(column_major ? woven.rows : woven.columns, 32) + 16;
    float* panel = room(into, (column_major ? woven.columns : woven.rows) * pitch);
    weave.for_each_run({woven.row, woven.rows}, [&](Index offset, Range run) {
      const ConstMatrix part = whole.part({run.first, woven.column, run.count, woven.columns});
      widen_rows(column_major ? part.transposed() : part,
                 panel + offset * (column_major ? 1 : pitch), pitch);
    });
    return {panel, static_cast<int>(pitch), column_major ? CblasTrans : CblasNoTrans};
  }

  static void widen_rows(const ConstMatrix& matrix, float* into, Index pitch) {
    visit_float(matrix.type, [&](auto tag) {
      for (Index row = 0; row < matrix.rows; ++row) {
        const auto* from = static_cast<const decltype(tag)*>(matrix.data) + row * matrix.row_stride;
        float* to = into + row * pitch;
        for (Index i = 0; i < matrix.columns; ++i) to[i] = widen(from[i * matrix.column_stride]);
      }
    });
  }

  void load_column_vectors(const Rect& tile) {
    float* scales = room(scratch_.column_scales, pitch_);
    float* biases = room(scratch_.column_biases, pitch_);
    for (Index i = 0; i < pitch_; ++i) {
      const Affine affine = column_affine(job_.epilogue, column_of_b(tile, i));
      scales[i] = affine.scale;
      biases[i] = affine.bias;
    }
  }

  /// Applies the epilogue to some columns of a row of sums, in place.
  const float* finish_row(Index woven_row, Index column, Index row_of_tile, Range columns) {
    float* const row = scratch_.sums.data() + row_of_tile * pitch_;
    const Affine of_row = row_affine(job_, woven_row);
    const float* scales = scratch_.column_scales.data();
    const float* biases = scratch_.column_biases.data();
    const Index half = pitch_ / halves();
    for (Index first = columns.first; first < pitch_ && job_.epilogue.has_vectors();
         first += half) {
      for (Index i = first; i < first + columns.count; ++i) {
        row[i] = finish(row[i], of_row, {scales[i], biases[i]});
      }
    }
    float* const results = row + columns.first;
    with_activation(job_.epilogue.activation, [&](const auto& f) {
      for (Index i = 0; i < columns.count; ++i) results[i] = f(results[i]);
    });
    for (Index i = 0; i < columns.count && halves() == 2; ++i) results[i] *= results[half + i];
    const Index own_row = job_.schedule.weave.row_of(woven_row);
    if (custom_.kernels && own_row < job_.schedule.weave.rows) {
      custom_.kernels->as<RowFunctor>().apply({results, static_cast<std::size_t>(columns.count)},
                                              custom_.origin.moved(own_row, column));
    }
    return results;
  }

  const GemmJob& job_;
  const CustomEpilogue& custom_;
  Scratch& scratch_;
  Index pitch_ = 0;
};

}  // namespace weft::device::inline cpu
