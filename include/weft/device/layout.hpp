#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/device/platform.hpp"
#include "weft/shape.hpp"

// How the elements of a tile are spread over the registers of a team's lanes.

namespace weft::device::inline WEFT_PLATFORM {

/// Along one dimension, a lane has a *run* of neighbouring elements. So many lanes of a warp have
/// the runs that follow, then so many warps, and then the pattern repeats. If the extent is 1, all
/// of them have that one element, which is how the result of a reduction meets its source again.
template <int Extent, int Run = 1, int Lanes = 1, int Warps = 1>
struct Dimension {
  static_assert(Extent > 0 && Run > 0 && Warps > 0);
  static_assert(std::has_single_bit(static_cast<unsigned>(Lanes)), "lanes pair up to reduce");

  static constexpr int extent = Extent;
  static constexpr int run = Extent == 1 ? 1 : Run;
  static constexpr int lanes = Lanes;
  static constexpr int warps = Warps;
  static constexpr int period = run * Lanes * Warps;
  static constexpr int registers = ceil_div(Extent, period) * run;
  /// Some registers then stand for no element.
  static constexpr bool is_padded = Extent > 1 && Extent % period != 0;

  using Reduced = Dimension<1, 1, Lanes, Warps>;
};

/// Calls `visit(d)` for each d below `Count`, as a constant.
template <int Count, class Visit>
WEFT_DEVICE void for_each_constant(const Visit& visit) {
  if constexpr (Count > 0) {
    for_each_constant<Count - 1>(visit);
    visit(std::integral_constant<int, Count - 1>{});
  }
}

/// Registers, lanes and warps are all numbered with the last dimension changing fastest. Lanes and
/// warps that the layout has no use for repeat the first ones.
template <class... Dimensions>
struct Layout {
  static constexpr int dimensions = sizeof...(Dimensions);
  static constexpr int elements = (Dimensions::extent * ...);
  static constexpr int registers = (Dimensions::registers * ...);
  static constexpr int lanes = (Dimensions::lanes * ...);
  static constexpr int warps = (Dimensions::warps * ...);
  static_assert(lanes <= crew_lanes, "the layout has more lanes than a warp");

  template <int D>
  using At = std::tuple_element_t<D, std::tuple<Dimensions...>>;
  using Position = std::array<int, dimensions>;

 private:
  static constexpr int product_after(int d, const Position& factors) {
    int product = 1;
    while (++d < dimensions) product *= factors[d];
    return product;
  }

 public:
  /// From one register, lane or warp to the next along a dimension.
  template <int D>
  static constexpr int register_step = product_after(D, {Dimensions::registers...});
  template <int D>
  static constexpr int lane_step = product_after(D, {Dimensions::lanes...});
  template <int D>
  static constexpr int warp_step = product_after(D, {Dimensions::warps...});

  template <Lanes Team>
  static constexpr bool fits = lanes <= Team::lanes && warps <= ceil_div(+Team::lanes, +crew_lanes);

  /// Where a register, and a lane of the team, are along a dimension.
  template <int D>
  WEFT_DEVICE static int register_along(int i) {
    return i / register_step<D> % At<D>::registers;
  }
  template <int D>
  WEFT_DEVICE static int lane_along(unsigned lane) {
    return static_cast<int>(lane / lane_step<D> % At<D>::lanes);
  }
  template <int D>
  WEFT_DEVICE static int warp_along(unsigned lane) {
    return static_cast<int>(lane / crew_lanes / warp_step<D> % At<D>::warps);
  }

  /// Of the element that a lane has in a register.
  template <int D>
  WEFT_DEVICE static int index(int i, int lane) {
    using Own = At<D>;
    const int along = register_along<D>(i);
    const int runs_before = warp_along<D>(lane) * Own::lanes + lane_along<D>(lane);
    const int index = along / Own::run * Own::period + runs_before * Own::run + along % Own::run;
    return Own::extent == 1 ? 0 : index;
  }

  WEFT_DEVICE static Position position(int i, int lane) {
    Position position{};
    for_each_constant<dimensions>([&](auto d) { position[d] = index<d()>(i, lane); });
    return position;
  }

  /// Whether a register stands for an element.
  WEFT_DEVICE static bool is_inside(int i, int lane) {
    bool inside = true;
    for_each_constant<dimensions>([&](auto d) {
      using Own = At<d()>;
      if constexpr (Own::is_padded) inside &= index<d()>(i, lane) < Own::extent;
    });
    return inside;
  }

  /// Of all lanes that have the same elements, this is true of one.
  WEFT_DEVICE static bool is_owner(int lane) {
    bool first = lane % crew_lanes < lanes && lane / crew_lanes < warps;
    for_each_constant<dimensions>([&](auto d) {
      if constexpr (At<d()>::extent == 1) {
        first &= lane_along<d()>(lane) == 0 && warp_along<d()>(lane) == 0;
      }
    });
    return first;
  }

  /// The register that lines up with one of a layout of which this is a reduction.
  template <class Whole>
  WEFT_DEVICE static int register_for(int i) {
    int own = 0;
    for_each_constant<dimensions>([&](auto d) {
      if constexpr (At<d()>::extent > 1) {
        own += Whole::template register_along<d()>(i) * register_step<d()>;
      }
    });
    return own;
  }
};

namespace layouts {

template <class Whole, class Numbers, int... Reduced>
struct Without;

template <class... Dimensions, int... D, int... Reduced>
struct Without<Layout<Dimensions...>, std::integer_sequence<int, D...>, Reduced...> {
  static_assert(((Reduced >= 0 && Reduced < sizeof...(D)) && ...), "there is no such dimension");
  static constexpr unsigned mask = (0U | ... | (1U << Reduced));
  using Type = Layout<
      std::conditional_t<(mask >> D & 1U) != 0, typename Dimensions::Reduced, Dimensions>...>;
};

template <class First, class... Others>
struct Join {
  using Type = First;
};

template <class... A, class... B, class... Others>
struct Join<Layout<A...>, Layout<B...>, Others...> {
  static_assert(((std::is_same_v<typename A::Reduced, typename B::Reduced> &&
                  (std::is_same_v<A, B> || A::extent == 1 || B::extent == 1)) &&
                 ...),
                "fragments must have one layout, or reductions of it");
  using Type = typename Join<Layout<std::conditional_t<A::extent == 1, B, A>...>, Others...>::Type;
};

struct Spread {
  int run;
  int lanes;
  int warps;
};

/// Lanes go to the last dimensions, so that their accesses touch. Warps go to the first, so that
/// reducing a row mostly takes none but its own.
template <int... Extents>
constexpr Spread spread_of(int dimension, int team_lanes) {
  constexpr std::array extents{Extents...};
  constexpr int last = sizeof...(Extents) - 1;
  std::array<Spread, last + 1> all{};
  int lanes = std::min(team_lanes, +crew_lanes);
  int warps = team_lanes / lanes;
  for (int d = last; d >= 0; --d) {
    const int run = d == last ? std::min(extents[d] & -extents[d], 8) : 1;
    const auto runs = static_cast<unsigned>(extents[d] / run);
    all[d] = {run, std::min(lanes, static_cast<int>(std::bit_ceil(runs))), 1};
    lanes /= all[d].lanes;
  }
  for (int d = 0; d <= last; ++d) {
    all[d].warps = std::min(warps, ceil_div(extents[d], all[d].run * all[d].lanes));
    warps /= all[d].warps;
  }
  return all[dimension];
}

template <int TeamLanes, class Numbers, int... Extents>
struct Usual;

template <int TeamLanes, int... D, int... Extents>
struct Usual<TeamLanes, std::integer_sequence<int, D...>, Extents...> {
  template <int At>
  static constexpr Spread spread = spread_of<Extents...>(At, TeamLanes);
  using Type = Layout<Dimension<Extents, spread<D>.run, spread<D>.lanes, spread<D>.warps>...>;
};

}  // namespace layouts

/// What is left of a layout when these dimensions have been reduced to an extent of 1.
template <class Whole, int... Reduced>
using ReducedLayout =
    typename layouts::Without<Whole, std::make_integer_sequence<int, Whole::dimensions>,
                              Reduced...>::Type;

/// The layout of which all these are reductions.
template <class... Layouts>
using JoinedLayout = typename layouts::Join<Layouts...>::Type;

/// A good layout for a tile of these extents on a team, whatever its elements' type.
template <class Team, int... Extents>
using LayoutFor =
    typename layouts::Usual<std::remove_cvref_t<Team>::lanes,
                            std::make_integer_sequence<int, sizeof...(Extents)>, Extents...>::Type;

}  // namespace weft::device::inline WEFT_PLATFORM
