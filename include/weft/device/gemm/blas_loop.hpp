#pragma once

#include <cblas.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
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

  BlasLoop(const GemmJob& job, Scratch& scratch) : job_(job), scratch_(scratch) {}

  void multiply(const Rect& unclipped) {
    const Rect tile = job_.schedule.clip(unclipped);
    if (tile.empty()) return;
    float* sums = room(scratch_.sums, tile.shape().elements());
    pitch_ = tile.columns;
    const Index k = job_.source.a.columns;
    if (k == 0) std::fill_n(sums, tile.shape().elements(), 0.0F);
    // sgemm repacks A for each panel of B, so a tall tile wants wide panels.
    const Index width = std::max(min_panel_width, 4 * tile.rows);
    for (Index depth = 0; depth < k; depth += panel_depth) {
      const Index deep = std::min(panel_depth, k - depth);
      const Panel a =
          widen_panel(job_.source.a.part({tile.row, depth, tile.rows, deep}), scratch_.a);
      for (Index column = 0; column < tile.columns; column += width) {
        const Index wide = std::min(width, tile.columns - column);
        const Panel b =
            widen_panel(job_.source.b.part({depth, tile.column + column, deep, wide}), scratch_.b);
        cblas_sgemm(CblasRowMajor, a.layout, b.layout, static_cast<int>(tile.rows),
                    static_cast<int>(wide), static_cast<int>(deep), 1, a.data, a.pitch, b.data,
                    b.pitch, depth == 0 ? 0 : 1, sums + column, static_cast<int>(pitch_));
      }
    }
    load_column_vectors(tile);
  }

  Rows take(const Rect& tile, const Rect& part) {
    const Index pitch = extent_of(part, job_.exchange.out.element_bytes).padded_bytes();
    std::byte* bytes = room(scratch_.outbox, part.rows * pitch + pack_bytes);
    const Rows outbox{bytes + -reinterpret_cast<std::uintptr_t>(bytes) % pack_bytes, pitch};
    if (part.empty()) return outbox;
    const Index first = part.column - tile.column;
    const Index columns = part.columns;
    const float* scales = scratch_.column_scales.data() + first;
    const float* biases = scratch_.column_biases.data() + first;
    visit_float(job_.out_type, [&](auto tag) {
      using T = decltype(tag);
      for (Index row = 0; row < part.rows; ++row) {
        const float* sums = scratch_.sums.data() + (part.row - tile.row + row) * pitch_ + first;
        const Affine of_row = row_affine(job_.epilogue, part.row + row);
        T* out = reinterpret_cast<T*>(outbox.at(row, 0));
        for (Index i = 0; i < columns; ++i) {
          out[i] = narrow<T>(finish(sums[i], of_row, {scales[i], biases[i]}));
        }
      }
    });
    return outbox;
  }

  static void give_back() {}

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

  /// Keeps the matrix's layout, so that reads and writes both run along memory.
  static Panel widen_panel(const ConstMatrix& part, std::vector<float>& into) {
    const bool column_major = part.row_stride < part.column_stride;
    const ConstMatrix matrix = column_major ? part.transposed() : part;
    // A pitch of a power of two would put a column of the panel in one cache set.
    const Index pitch = round_up<Index>(matrix.columns, 32) + 16;
    float* panel = room(into, matrix.rows * pitch);
    visit_float(matrix.type, [&](auto tag) {
      for (Index row = 0; row < matrix.rows; ++row) {
        const auto* from = static_cast<const decltype(tag)*>(matrix.data) + row * matrix.row_stride;
        float* to = panel + row * pitch;
        for (Index i = 0; i < matrix.columns; ++i) to[i] = widen(from[i * matrix.column_stride]);
      }
    });
    return {panel, static_cast<int>(pitch), column_major ? CblasTrans : CblasNoTrans};
  }

  void load_column_vectors(const Rect& tile) {
    float* scales = room(scratch_.column_scales, tile.columns);
    float* biases = room(scratch_.column_biases, tile.columns);
    for (Index i = 0; i < tile.columns; ++i) {
      const Affine affine = column_affine(job_.epilogue, tile.column + i);
      scales[i] = affine.scale;
      biases[i] = affine.bias;
    }
  }

  const GemmJob& job_;
  Scratch& scratch_;
  Index pitch_ = 0;
};

}  // namespace weft::device::inline cpu
