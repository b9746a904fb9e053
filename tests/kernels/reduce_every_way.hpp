#pragma once

#include <utility>

#include "tests/kernels/reduction_job.hpp"
#include "weft/device/tile_reduction.hpp"

namespace test::inline WEFT_PLATFORM {

/// It has lanes along all dimensions and warps along two, but fewer of both than most teams.
using OddLayout =
    weft::device::Layout<weft::device::Dimension<7, 1, 2, 2>, weft::device::Dimension<20, 2, 4, 1>,
                         weft::device::Dimension<10, 3, 2, 3>>;

/// Calls `reduce` with the dimensions that a mask has.
template <weft::Op Operation, int Mask, int Next = 0, int... Along, class... Arguments>
WEFT_DEVICE auto reduce_by_mask(Arguments&... arguments) {
  if constexpr (Mask == 0) {
    return weft::device::reduce<Operation, Along...>(arguments...);
  } else if constexpr (Mask % 2 == 1) {
    return reduce_by_mask<Operation, Mask / 2, Next + 1, Along..., Next>(arguments...);
  } else {
    return reduce_by_mask<Operation, Mask / 2, Next + 1, Along...>(arguments...);
  }
}

/// A team that is no Group needs a scratch.
template <class Team, class T, int... Extents, class... Scratch>
WEFT_DEVICE void reduce_every_way(const Team& team, const ReductionJob<T, Extents...>& job,
                                  Scratch&... scratch) {
  using namespace weft::device;
  using Job = ReductionJob<T, Extents...>;
  constexpr bool is_odd = Job::elements == OddLayout::elements && OddLayout::fits<Team>;
  using Used = std::conditional_t<is_odd, OddLayout, LayoutFor<Team, Extents...>>;
  const auto place_of = [](auto... position) {
    int place = 0;
    ((place = place * Extents + position), ...);
    return place;
  };
  const auto tile =
      make_fragment<Used>(team, [&](auto... position) { return job.in[place_of(position...)]; });
  for_each_constant<Job::masks - 1>([&](auto number) {
    constexpr int mask = number() + 1;
    constexpr weft::Op op = Job::op_for(mask);
    const auto write = [&](int which, const auto& fragment) {
      T* const into = job.results + (3 * mask + which) * Job::elements;
      fragment.for_each([&](T value, auto... position) { into[place_of(position...)] += value; });
    };
    const auto reduced = reduce_by_mask<op, mask>(team, tile, scratch...);
    write(0, reduced);
    write(1, tile - reduced);
    const T all = reduce_by_mask<op, Job::masks - 1>(team, reduced, scratch...).value();
    if (team.lane() == Team::lanes - 1) job.results[(3 * mask + 2) * Job::elements] = all;
  });
}

}  // namespace test::inline WEFT_PLATFORM
