#pragma once

#include <array>

#include "weft/device/gemm/epilogue.hpp"
#include "weft/device/gemm/hopper/block.hpp"

// A user's functor, on the sums in a multiplier's registers. No branch stands between the calls for
// one box, so that the compiler can share their loads and have many in flight.

namespace weft::device::inline nvidia::hopper {

template <class Custom>
WEFT_DEVICE void apply_to_rows(const Custom& custom, const Schedule& schedule, const Rect& tile,
                               int warp, Sums& sums) {
  const int lane = multiplier_lane() % warp_lanes;
  const Index row = tile.row + warp * warp_rows + lane / 4;
  const std::array<int, 2> rows{nearest_row(schedule, row), nearest_row(schedule, row + 8)};
  const auto left = static_cast<int>(schedule.product.columns - tile.column);
  const int columns = std::min(static_cast<int>(tile.columns), left);
  const int first_column = static_cast<int>(tile.column) + lane % 4 * 2;
  WEFT_UNROLL
  for (int box = 0; box < most_boxes; ++box) {
    const auto apply = [&](const auto& column_at) WEFT_INLINED {
      WEFT_UNROLL
      for (int i = box * sums_per_box; i < (box + 1) * sums_per_box; ++i) {
        sums[i] = custom(sums[i], rows[i / 2 % 2], column_at(i / 4 * 8 + i % 2));
      }
    };
    if (box * box_side >= columns) break;
    if (WEFT_USUALLY((box + 1) * box_side <= left)) {
      apply([&](int offset) { return Index{first_column} + offset; });
    } else {
      apply([&](int offset) { return nearest_column(schedule, first_column + offset); });
    }
  }
}

/// A swapped lane has many rows. Each lane unweaves a few, and passes them round.
template <class Custom>
WEFT_DEVICE void apply_to_columns(const Custom& custom, const Schedule& schedule, const Rect& tile,
                                  int warp, Sums& sums) {
  constexpr int half = 2 * sums_per_box;
  const int lane = multiplier_lane() % warp_lanes;
  const int column = static_cast<int>(tile.column) + swapped_column(warp) + lane / 4;
  std::array<int, 4> columns{};
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    columns[i] = nearest_column(schedule, column + i / 2 * box_side + i % 2 * 8);
  }
  WEFT_UNROLL
  for (int first = 0; first < most_rows; first += warp_lanes) {
    const int unwoven = nearest_row(schedule, tile.row + first + lane);
    WEFT_UNROLL
    for (int down = 0; down < warp_lanes; down += 8) {
      WEFT_UNROLL
      for (int next = 0; next < 2; ++next) {
        const auto row = static_cast<int>(shuffle_in_crew(unwoven, down + lane % 4 * 2 + next));
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          float& sum = sums[i / 2 * half + (first + down) / 2 + i % 2 * 2 + next];
          sum = custom(sum, row, columns[i]);
        }
      }
    }
  }
}

template <bool Swapped, class Custom>
WEFT_DEVICE void apply_functor(const Custom& custom, const Schedule& schedule, const Rect& tile,
                               int warp, Sums& sums) {
  if (schedule.product.empty()) return;
  if constexpr (Swapped) {
    apply_to_columns(custom, schedule, tile, warp, sums);
  } else {
    apply_to_rows(custom, schedule, tile, warp, sums);
  }
  __syncwarp();
}

}  // namespace weft::device::inline nvidia::hopper
