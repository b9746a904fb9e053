#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/job.hpp"
#include "weft/device/muster.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reducer.hpp"
#include "weft/device/rows.hpp"
#include "weft/device/tile_reduction.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Adds the residual to the rows of an all-reduce's output, and normalises them in place.
template <ShufflingTeam Team>
class RowNormaliser {
  /// A row's squares are summed in a strand for each lane of so many warps, whatever the team's
  /// size, because ranks may run different main loops and must get the same bits.
  static constexpr int warps = WholeTeam::lanes == 1 ? 1 : 3;
  static constexpr int strands = warps * std::min(WholeTeam::lanes, crew_lanes);
  static constexpr int batch = WholeTeam::lanes == 1 ? 1 : 4;
  static constexpr int strand_bytes = strands * pack_bytes;

 public:
  struct Shared {
    std::array<float, strands> scratch;
    std::uint32_t row;
  };

  /// For a team whose own tiles are in the output. A row spans the tiles of many, so it stays to
  /// take rows only if all have started, as they have when the last one gets here.
  WEFT_OUT_OF_LINE static void run(Team team, Muster<Team> muster, const GemmJob& job,
                                   Shared& shared) {
    Tally& tally = muster.tally();
    muster.count(tally.finished);
    if (!muster.all_arrived()) return;
    for (bool first = true;; first = false) {
      if (team.lane() == 0) shared.row = increment_on_device(&tally.rows_taken);
      team.sync();
      const Index row = shared.row;
      if (row >= job.schedule.product.rows) return;
      if (first) muster.await(tally.finished, job.schedule.teams);
      visit_float(job.out_type,
                  [&](auto tag) WEFT_INLINED { normalise<decltype(tag)>(team, job, row, shared); });
    }
  }

 private:
  template <class T>
  WEFT_DEVICE static void normalise(Team team, const GemmJob& job, Index row, Shared& shared) {
    const RmsNorm& norm = job.norm;
    const auto row_of = [&](const ConstMatrix& matrix) {
      return matrix.data == nullptr ? nullptr : rows_of(matrix, sizeof(T)).at(row, 0);
    };
    const Index columns = job.schedule.product.columns;
    const Index bytes = columns * Index{sizeof(T)};
    std::byte* const out = job.out.data + row * job.out.row_pitch;
    std::byte* const sum = norm.sum.data != nullptr ? row_of(norm.sum) : out;

    constexpr int run = pack_bytes / sizeof(T);
    Fragment<float, Layout<Dimension<strands * run, run, strands / warps, warps>>> squares(team);
    share_out(team, strands, [&](int strand) WEFT_INLINED {
      combine_rows<T>(strand, bytes, out, row_of(norm.residual), sum,
                      [&](float x, float residual, std::size_t i) {
                        const float rounded = widen(narrow<T>(x + residual));
                        squares.values[i] += rounded * rounded;
                        return rounded;
                      });
    });
    const float total = reduce<Op::sum, 0>(team, squares, shared.scratch).value();
    const float factor = 1 / sqrtf(total / static_cast<float>(columns) + norm.epsilon);
    auto* const weight = static_cast<std::byte*>(const_cast<void*>(norm.weight.data));
    share_out(team, strands, [&](int strand) WEFT_INLINED {
      combine_rows<T>(strand, bytes, sum, weight, out,
                      [&](float x, float scale, std::size_t) { return x * factor * scale; });
    });
  }

  /// Stores `combine(x, y, place in the pack)` for a strand's elements. An absent `ys` is all zero,
  /// and so is whatever a pack has beyond the row's end.
  template <class T, class Combine>
  WEFT_DEVICE static void combine_rows(int strand, Index bytes, std::byte* xs, std::byte* ys,
                                       std::byte* results, const Combine& combine) {
    WEFT_NO_UNROLL
    for (Index start = Index{strand} * pack_bytes; start < bytes;
         start += Index{batch} * strand_bytes) {
      const auto parts_of = [&](std::byte* row) {
        std::array<Part, batch> parts{};
        WEFT_UNROLL
        for (int i = 0; i < batch; ++i) {
          const Index at = start + Index{i} * strand_bytes;
          if (row == nullptr || at >= bytes) continue;
          parts[i] = {row + at, static_cast<int>(std::min(bytes - at, Index{pack_bytes}))};
        }
        return parts;
      };
      std::array<Pack, batch> packs = load_parts(parts_of(xs));
      const std::array<Pack, batch> others = load_parts(parts_of(ys));
      WEFT_UNROLL
      for (int i = 0; i < batch; ++i) {
        Values<T> x = Values<T>::unpack(packs[i]);
        const Values<T> y = Values<T>::unpack(others[i]);
        WEFT_UNROLL
        for (std::size_t j = 0; j < x.values.size(); ++j) {
          x.values[j] = combine(x.values[j], y.values[j], j);
        }
        packs[i] = x.pack();
      }
      store_parts(parts_of(results), packs);
    }
  }
};

}  // namespace weft::device::inline WEFT_PLATFORM
