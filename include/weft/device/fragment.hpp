#pragma once

#include <array>
#include <tuple>
#include <type_traits>

#include "weft/device/layout.hpp"
#include "weft/device/platform.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A lane's part of a tile that its team holds in registers.
template <class T, class SomeLayout>
struct Fragment {
  static_assert(std::is_arithmetic_v<T>, "narrow floats are computed with in fp32");
  using Value = T;
  using Layout = SomeLayout;

  std::array<T, Layout::registers> values{};
  int lane;

  /// All zero.
  template <Lanes Team>
  WEFT_DEVICE explicit Fragment(const Team& team) : lane(team.lane()) {
    static_assert(Layout::template fits<Team>, "the layout has more lanes or warps than the team");
  }

  /// All zero, on the same lane as another.
  template <class U, class OtherLayout>
  WEFT_DEVICE static Fragment beside(const Fragment<U, OtherLayout>& other) {
    return Fragment(other.lane);
  }

  /// Of a tile that has been reduced along all dimensions. Every lane has it.
  [[nodiscard]] WEFT_DEVICE T value() const {
    static_assert(Layout::elements == 1, "reduce all dimensions first");
    return values[0];
  }

  /// Calls `visit(value, i, j, ...)` for each element of the tile, on one lane each.
  template <class Visit>
  WEFT_DEVICE void for_each(const Visit& visit) const {
    if (!Layout::is_owner(lane)) return;
    for_each_position([&](int i, auto... position) { visit(values[i], position...); });
  }

  /// Calls `visit(register, i, j, ...)` for each element that this lane has.
  template <class Visit>
  WEFT_DEVICE void for_each_position(const Visit& visit) const {
    WEFT_UNROLL
    for (int i = 0; i < Layout::registers; ++i) {
      if (!Layout::is_inside(i, lane)) continue;
      std::apply([&](auto... position) { visit(i, position...); }, Layout::position(i, lane));
    }
  }

 private:
  WEFT_DEVICE explicit Fragment(int own_lane) : lane(own_lane) {}
};

template <class T>
inline constexpr bool is_fragment = false;
template <class T, class Layout>
inline constexpr bool is_fragment<Fragment<T, Layout>> = true;

/// The tile whose element (i, j, ...) is `make(i, j, ...)`.
template <class Layout, Lanes Team, class Make>
WEFT_DEVICE auto make_fragment(const Team& team, const Make& make) {
  Fragment<decltype(std::apply(make, typename Layout::Position{})), Layout> made(team);
  made.for_each_position([&](int i, auto... position) { made.values[i] = make(position...); });
  return made;
}

/// Applies a function to each element. A fragment with an extent of 1 is broadcast along that
/// dimension, which moves no data.
template <class Function, class T, class First, class... U, class... Others>
WEFT_DEVICE auto map(const Function& function, const Fragment<T, First>& first,
                     const Fragment<U, Others>&... others) {
  using Whole = JoinedLayout<First, Others...>;
  auto result = Fragment<decltype(function(T{}, U{}...)), Whole>::beside(first);
  WEFT_UNROLL
  for (int i = 0; i < Whole::registers; ++i) {
    if (!Whole::is_inside(i, first.lane)) continue;
    result.values[i] = function(first.values[First::template register_for<Whole>(i)],
                                others.values[Others::template register_for<Whole>(i)]...);
  }
  return result;
}

template <class T>
concept FragmentOrNumber = is_fragment<T> || std::is_arithmetic_v<T>;

/// The same for two operands, of which one may be a number.
template <class Function, FragmentOrNumber A, FragmentOrNumber B>
WEFT_DEVICE auto map_pair(const Function& function, const A& a, const B& b) {
  if constexpr (!is_fragment<A>) {
    return map([&](auto y) { return function(a, y); }, b);
  } else if constexpr (!is_fragment<B>) {
    return map([&](auto x) { return function(x, b); }, a);
  } else {
    return map(function, a, b);
  }
}

#define WEFT_ELEMENTWISE(op)                                      \
  template <FragmentOrNumber A, FragmentOrNumber B>               \
    requires(is_fragment<A> || is_fragment<B>)                    \
  WEFT_DEVICE auto operator op(const A& a, const B& b) {          \
    return map_pair([](auto x, auto y) { return x op y; }, a, b); \
  }
WEFT_ELEMENTWISE(+)
WEFT_ELEMENTWISE(-)
WEFT_ELEMENTWISE(*)
WEFT_ELEMENTWISE(/)
#undef WEFT_ELEMENTWISE

/// `fragment` where the mask is true, and else `otherwise`.
template <class MaskLayout, class T, class Layout>
WEFT_DEVICE auto where(const Fragment<bool, MaskLayout>& mask, const Fragment<T, Layout>& fragment,
                       std::type_identity_t<T> otherwise) {
  return map([=](bool kept, T value) { return kept ? value : otherwise; }, mask, fragment);
}

}  // namespace weft::device::inline WEFT_PLATFORM
