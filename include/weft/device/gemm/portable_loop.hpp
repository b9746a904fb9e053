#pragma once

#include <array>
#include <cstddef>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/gemm/supplier.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A main loop that needs no matrix instructions and takes any strides. It covers a store tile with
/// blocks; each lane accumulates a 4x4 patch of the block from slabs of A and B in shared memory.
template <LaneTeam Team, class Custom = NoFunctor>
class PortableLoop {
  static constexpr int patch = 4;
  static constexpr int lanes_across = 16;
  static constexpr int block_rows = Team::lanes / lanes_across * patch;
  static constexpr int block_columns = lanes_across * patch;
  static constexpr int slab_depth = 16;

  template <int Width>
  using Slab = std::array<std::array<float, Width + patch>, slab_depth>;  // Padded against banks.
  using Patch = std::array<std::array<float, patch>, patch>;

 public:
  struct alignas(16) Shared {
    Slab<block_rows> a;
    Slab<block_columns> b;
  };

  /// `outbox` has room for a store tile.
  WEFT_DEVICE PortableLoop(Team team, const GemmJob& job, Shared& shared, std::byte* outbox,
                           const Custom& custom = {})
      : team_(team),
        job_(job),
        custom_(custom),
        shared_(shared),
        outbox_{outbox,
                extent_of(all_of(job.schedule.store_tile), job.out.element_bytes).padded_bytes()} {}

  /// With no room for a whole tile's sums, all work waits for `take`.
  WEFT_DEVICE void multiply(const Rect& tile) const { await_rows(team_, job_, tile); }

  WEFT_DEVICE Rows take(const Rect& /*tile*/, const Rect& part) {
    for (Index row = 0; row < part.rows; row += block_rows) {
      for (Index column = 0; column < part.columns; column += block_columns) {
        const Patch results = finished_block(part.row + row, part.column + column);
        store_patch(results, part, row + patch_row(), column + patch_column());
      }
    }
    team_.sync();
    return outbox_;
  }

  WEFT_DEVICE void give_back(bool /*more_tiles*/) const { team_.sync(); }

 private:
  [[nodiscard]] WEFT_DEVICE int patch_row() const { return team_.lane() / lanes_across * patch; }
  [[nodiscard]] WEFT_DEVICE int patch_column() const { return team_.lane() % lanes_across * patch; }

  WEFT_DEVICE Patch finished_block(Index row, Index column) {
    Patch results{};
    WEFT_NO_UNROLL
    for (int half = 0; half < (job_.epilogue.gated() ? 2 : 1); ++half) {
      const Index first = column + half * job_.epilogue.gate_offset;
      const Patch sums = multiply_block(row, first);
      for_each_of_patch([&](int i, int j) {
        const float value = finish(sums[i][j], row_affine(job_, row + patch_row() + i),
                                   column_affine(job_.epilogue, first + patch_column() + j));
        results[i][j] = half == 0 ? value : results[i][j] * value;
      });
      with_activation(half == 0 ? job_.epilogue.activation : Activation::none, [&](const auto& f) {
        for_each_of_patch([&](int i, int j) { results[i][j] = f(results[i][j]); });
      });
    }
    if constexpr (Custom::is_present) {
      for_each_of_patch([&](int i, int j) {
        const int own_column = static_cast<int>(column) + patch_column() + j;
        results[i][j] = custom_(results[i][j], nearest_row(job_.schedule, row + patch_row() + i),
                                nearest_column(job_.schedule, own_column));
      });
    }
    return results;
  }

  template <class Visit>
  WEFT_DEVICE static void for_each_of_patch(const Visit& visit) {
    WEFT_UNROLL
    for (int i = 0; i < patch * patch; ++i) visit(i / patch, i % patch);
  }

  WEFT_DEVICE Patch multiply_block(Index row, Index column) {
    Patch sums{};
    const Source& source = job_.source;
    for (Index depth = 0; depth < source.a.columns; depth += slab_depth) {
      load_slab<block_rows>(source.a, source.weave, row, depth, shared_.a);
      load_slab<block_columns>(source.b.transposed(), Weave::none(source.b.columns), column, depth,
                               shared_.b);
      team_.sync();
      WEFT_UNROLL
      for (int k = 0; k < slab_depth; ++k) {
        for_each_of_patch([&](int i, int j) {
          sums[i][j] += shared_.a[k][patch_row() + i] * shared_.b[k][patch_column() + j];
        });
      }
      team_.sync();
    }
    return sums;
  }

  /// Loads `Width` woven rows of a matrix whose columns run along K, with zeros beyond its edges.
  template <int Width>
  WEFT_DEVICE void load_slab(const ConstMatrix& matrix, const Weave& weave, Index first_row,
                             Index depth, Slab<Width>& slab) const {
    const bool lanes_along_k = matrix.column_stride <= matrix.row_stride;
    WEFT_UNROLL
    for (int turn = 0; turn < Width * slab_depth / Team::lanes; ++turn) {
      const int i = turn * Team::lanes + team_.lane();
      const int row = lanes_along_k ? i / slab_depth : i % Width;
      const int k = lanes_along_k ? i % slab_depth : i / Width;
      const Index own_row = weave.row_of(first_row + row);
      const bool inside = own_row < matrix.rows && depth + k < matrix.columns;
      const Index at = own_row * matrix.row_stride + (depth + k) * matrix.column_stride;
      slab[k][row] = inside ? load_float(matrix.data, matrix.type, at) : 0;
    }
  }

  WEFT_DEVICE void store_patch(const Patch& results, const Rect& part, Index row,
                               Index column) const {
    visit_float(job_.out_type, [&](auto tag) {
      using T = decltype(tag);
      for_each_of_patch([&](int i, int j) {
        if (row + i >= part.rows || column + j >= part.columns) return;
        reinterpret_cast<T*>(outbox_.at(row + i, 0))[column + j] = narrow<T>(results[i][j]);
      });
    });
  }

  Team team_;
  const GemmJob& job_;
  Custom custom_;
  Shared& shared_;
  Rows outbox_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
