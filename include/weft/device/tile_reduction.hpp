#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "weft/device/fragment.hpp"
#include "weft/device/layout.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/reducer.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Reduces a tile along the dimensions in which `Result` has shrunk: first within each lane, then
/// among the lanes of a warp, then among warps. Every lane that had a term gets the result, and the
/// same bits, which depend on the layout alone.
template <Op Operation, class T, class Whole, class Result>
class TileReduction {
  static_assert(Operation == Op::sum || Operation == Op::product || Operation == Op::min ||
                Operation == Op::max);

  template <int D>
  static constexpr bool shrinks = Whole::template At<D>::extent > Result::template At<D>::extent;

  template <int D = Whole::dimensions - 1>
  static constexpr int warps_that_meet() {
    if constexpr (D < 0) {
      return 1;
    } else {
      return (shrinks<D> ? Whole::template At<D>::warps : 1) * warps_that_meet<D - 1>();
    }
  }

 public:
  template <ShufflingTeam Team, std::size_t Room>
  WEFT_DEVICE static Fragment<T, Result> run(Team team, const Fragment<T, Whole>& tile,
                                             std::array<T, Room>& scratch) {
    Fragment<T, Result> totals = within_lane(tile);
    for_each_constant<Whole::dimensions>([&](auto d) {
      if constexpr (shrinks<d()>) among_lanes<d()>(team, totals);
    });
    if constexpr (warps_that_meet() > 1) among_warps(team, totals, scratch);
    return totals;
  }

 private:
  WEFT_DEVICE static Fragment<T, Result> within_lane(const Fragment<T, Whole>& tile) {
    auto totals = Fragment<T, Result>::beside(tile);
    WEFT_UNROLL
    for (T& total : totals.values) total = Reducer<T>{Operation}.neutral();
    WEFT_UNROLL
    for (int i = 0; i < Whole::registers; ++i) {
      T& total = totals.values[Result::template register_for<Whole>(i)];
      if (Whole::is_inside(i, tile.lane)) total = combine<Operation>(total, tile.values[i]);
    }
    return totals;
  }

  template <int D, ShufflingTeam Team>
  WEFT_DEVICE static void among_lanes(Team team, Fragment<T, Result>& totals) {
    constexpr int step = Whole::template lane_step<D>;
    constexpr bool commutes = Operation == Op::sum || Operation == Op::product;
    WEFT_UNROLL
    for (int apart = step; apart < step * Whole::template At<D>::lanes; apart *= 2) {
      // Which of two zeros wins a min depends on their order.
      const bool is_first = commutes || (totals.lane & apart) == 0;
      WEFT_UNROLL
      for (T& total : totals.values) {
        const T other = shuffle(team, total, (totals.lane ^ apart) % crew_lanes);
        total = combine<Operation>(is_first ? total : other, is_first ? other : total);
      }
    }
  }

  /// The lane that has the same place as this one in the `n`th of the warps that meet.
  WEFT_DEVICE static int partner(int lane, int n) {
    int warp = 0;
    for_each_constant<Whole::dimensions>([&](auto d) {
      const int along = shrinks<d()>
                            ? n / warps_that_meet<d() - 1>() % Whole::template At<d()>::warps
                            : Whole::template warp_along<d()>(lane);
      warp += along * Whole::template warp_step<d()>;
    });
    return warp * crew_lanes + lane % crew_lanes;
  }

  /// Takes as many registers at a time as the scratch holds, and leaves it free.
  template <ShufflingTeam Team, std::size_t Room>
  WEFT_DEVICE static void among_warps(Team team, Fragment<T, Result>& totals,
                                      std::array<T, Room>& scratch) {
    constexpr int lanes = Whole::warps * crew_lanes;
    constexpr int depth = std::min<int>(Room / lanes, +Result::registers);
    static_assert(depth > 0, "the scratch needs an element for each lane of the layout's warps");
    WEFT_UNROLL
    for (int first = 0; first < Result::registers; first += depth) {
      const auto for_each_register = [&](const auto& visit) {
        WEFT_UNROLL
        for (int i = 0; i < depth; ++i) {
          if (first + i < Result::registers) visit(totals.values[first + i], &scratch[i * lanes]);
        }
      };
      if (totals.lane < lanes)
        for_each_register([&](T total, T* row) { row[totals.lane] = total; });
      team.sync();
      for_each_register([&](T& total, const T* row) {
        total = row[partner(totals.lane, 0)];
        WEFT_UNROLL
        for (int n = 1; n < warps_that_meet(); ++n) {
          total = combine<Operation>(total, row[partner(totals.lane, n)]);
        }
      });
      team.sync();
    }
  }
};

/// Reduces a tile along these dimensions, which keep an extent of 1. All lanes of the team call it.
/// The scratch is in memory that they share, and is only used where warps meet.
template <Op Operation, int... Along, ShufflingTeam Team, class T, class Whole, std::size_t Room>
WEFT_DEVICE auto reduce(Team team, const Fragment<T, Whole>& tile, std::array<T, Room>& scratch) {
  return TileReduction<Operation, T, Whole, ReducedLayout<Whole, Along...>>::run(team, tile,
                                                                                 scratch);
}

}  // namespace weft::device::inline WEFT_PLATFORM
