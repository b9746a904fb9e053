#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "weft/device/affine.hpp"
#include "weft/device/fragment.hpp"
#include "weft/device/group.hpp"
#include "weft/device/remote.hpp"
#include "weft/device/rows.hpp"
#include "weft/device/tile.hpp"
#include "weft/device/tile_reduction.hpp"
#include "weft/device/view.hpp"

// Tiles in registers. Where a function takes a layout, leaving it out gives the team's LayoutFor
// the tile, so that all fragments of a tile go together. None but `reduce` passes a barrier.

namespace weft::device {

/// As in weft::Gemm: optional vectors of fp16, bf16 or fp32, indexed like the whole matrix.
struct Scales {
  Vector row_scale{};
  Vector column_scale{};
  Vector row_bias{};
  Vector column_bias{};
};

inline namespace WEFT_PLATFORM {

template <class Given, class Team, int Rows, int Columns>
using TileLayout = std::conditional_t<std::is_void_v<Given>, LayoutFor<Team, Rows, Columns>, Given>;

/// A column that holds each row's index in the matrix.
template <class Layout = void, Lanes Team, int Rows, int Columns>
WEFT_DEVICE auto row_indices(const Team& team, Tile<Rows, Columns> tile) {
  using Column = ReducedLayout<TileLayout<Layout, Team, Rows, Columns>, 1>;
  return make_fragment<Column>(team, [&](int row, int) { return tile.row + row; });
}

template <class Layout = void, Lanes Team, int Rows, int Columns>
WEFT_DEVICE auto column_indices(const Team& team, Tile<Rows, Columns> tile) {
  using Row = ReducedLayout<TileLayout<Layout, Team, Rows, Columns>, 0>;
  return make_fragment<Row>(team, [&](int, int column) { return tile.column + column; });
}

/// True where the tile lies inside a matrix of this shape.
template <class Layout = void, Lanes Team, int Rows, int Columns>
WEFT_DEVICE auto bounds_mask(const Team& team, Tile<Rows, Columns> tile, Shape shape) {
  return map([=](Index row, Index column) { return shape.contains(row, column); },
             row_indices<Layout>(team, tile), column_indices<Layout>(team, tile));
}

/// Calls `in_packs(i, address)` for each pack's worth of a lane's registers that can be accessed
/// as one, `singly(i, element)` for the other registers, and neither where the view has no element.
template <class Layout, class T, class InPacks, class Singly>
WEFT_DEVICE void for_each_access(int lane, const View<T>& view, Coordinates first, bool takes_packs,
                                 const InPacks& in_packs, const Singly& singly) {
  static_assert(Layout::dimensions == 2);
  constexpr int per_pack = pack_bytes / sizeof(T);
  constexpr bool has_packs = Layout::template At<1>::run % per_pack == 0;
  constexpr int step = has_packs ? per_pack : 1;
  WEFT_UNROLL
  for (int i = 0; i < Layout::registers; i += step) {
    const Index row = first.row + Layout::template index<0>(i, lane);
    const Index column = first.column + Layout::template index<1>(i, lane);
    const auto has = [&](int j) {
      return Layout::is_inside(i + j, lane) && view.shape().contains(row, column + j);
    };
    if constexpr (has_packs) {
      if (WEFT_USUALLY(takes_packs && view.column_stride == 1 && has(0) && has(step - 1))) {
        std::byte* const address = rows_of(view).at(row, column * Index{sizeof(T)});
        if (WEFT_USUALLY(is_whole_pack(address, pack_bytes))) {
          in_packs(i, address);
          continue;
        }
      }
    }
    WEFT_UNROLL
    for (int j = 0; j < step; ++j) {
      if (has(j)) singly(i + j, view(row, column + j));
    }
  }
}

/// A tile of a view, with `outside` beyond its edges. Narrow floats become fp32.
template <class Layout = void, Lanes Team, class T, int Rows, int Columns>
WEFT_DEVICE auto load(const Team& team, const View<T>& from, Tile<Rows, Columns> tile,
                      Widened<T> outside = 0) {
  using Used = TileLayout<Layout, Team, Rows, Columns>;
  static_assert(Used::template At<0>::extent == Rows && Used::template At<1>::extent == Columns);
  Fragment<Widened<T>, Used> loaded(team);
  WEFT_UNROLL
  for (Widened<T>& value : loaded.values) value = outside;
  for_each_access<Used>(
      loaded.lane, from, {tile.row, tile.column}, true,
      [&](int i, const std::byte* address) {
        std::array<std::remove_const_t<T>, pack_bytes / sizeof(T)> elements;
        const Pack pack = load_pack(address);
        memcpy(elements.data(), &pack, pack_bytes);
        WEFT_UNROLL
        for (std::size_t j = 0; j < elements.size(); ++j) loaded.values[i + j] = widen(elements[j]);
      },
      [&](int i, const T& element) { loaded.values[i] = widen(element); });
  return loaded;
}

/// Stores a fragment from a tile's first element on, as far as the view reaches, in the view's
/// type. One that has been reduced is one row high, or one column wide.
template <class Value, class Layout, class T, int Rows, int Columns>
WEFT_DEVICE void store(const Fragment<Value, Layout>& fragment, const View<T>& to,
                       Tile<Rows, Columns> tile) {
  static_assert(Layout::template At<0>::extent <= Rows &&
                Layout::template At<1>::extent <= Columns);
  if (!Layout::is_owner(fragment.lane)) return;
  const auto element_of = [&](int i) {
    return narrow<T>(static_cast<Widened<T>>(fragment.values[i]));
  };
  for_each_access<Layout>(
      fragment.lane, to, {tile.row, tile.column}, is_global(to.data),
      [&](int i, std::byte* address) {
        std::array<T, pack_bytes / sizeof(T)> elements;
        WEFT_UNROLL
        for (int j = 0; j < static_cast<int>(elements.size()); ++j) elements[j] = element_of(i + j);
        Pack pack;
        memcpy(&pack, elements.data(), pack_bytes);
        store_pack(address, pack);
      },
      [&](int i, T& element) { element = element_of(i); });
}

/// These two do the same to another rank's copy of the view.
template <class Layout = void, DirectGroup Group, class T, int Rows, int Columns>
WEFT_DEVICE auto load(const Group& group, const SymmetricView<T>& from, int rank,
                      Tile<Rows, Columns> tile, Widened<T> outside = 0) {
  return load<Layout>(group, translate(group, from, rank), tile, outside);
}

template <DirectGroup Group, class Value, class Layout, class T, int Rows, int Columns>
WEFT_DEVICE void store(const Group& group, const Fragment<Value, Layout>& fragment,
                       const SymmetricView<T>& to, int rank, Tile<Rows, Columns> tile) {
  store(fragment, translate(group, to, rank), tile);
}

/// value * row_scale * column_scale + row_bias + column_bias, as a product's epilogue computes it.
template <class Layout, int Rows, int Columns>
WEFT_DEVICE Fragment<float, Layout> scale_and_bias(Fragment<float, Layout> fragment,
                                                   Tile<Rows, Columns> tile, const Scales& scales) {
  using Column = ReducedLayout<Layout, 1>;
  using Row = ReducedLayout<Layout, 0>;
  // What lies before the matrix gets the first element's, and is not stored.
  const auto at = [](Index index) { return std::max<Index>(index, 0); };
  std::array<Affine, Column::registers> rows;
  std::array<Affine, Row::registers> columns;
  WEFT_UNROLL
  for (int i = 0; i < Column::registers; ++i) {
    const Index row = at(tile.row + Column::template index<0>(i, fragment.lane));
    rows[i] = load_affine(scales.row_scale, scales.row_bias, row);
  }
  WEFT_UNROLL
  for (int i = 0; i < Row::registers; ++i) {
    const Index column = at(tile.column + Row::template index<1>(i, fragment.lane));
    columns[i] = load_affine(scales.column_scale, scales.column_bias, column);
  }
  WEFT_UNROLL
  for (int i = 0; i < Layout::registers; ++i) {
    fragment.values[i] = finish(fragment.values[i], rows[Column::template register_for<Layout>(i)],
                                columns[Row::template register_for<Layout>(i)]);
  }
  return fragment;
}

/// As in tile_reduction.hpp, with the block's own scratch.
template <Op Operation, int... Along, AnyGroup Group, class T, class Layout>
WEFT_DEVICE auto reduce(const Group& group, const Fragment<T, Layout>& tile) {
  static_assert(Layout::template fits<Group>);
  using Scratch = std::array<T, Workspace::scratch_bytes / sizeof(T)>;
  return reduce<Operation, Along...>(group.team(), tile, group.workspace().template as<Scratch>());
}

}  // namespace WEFT_PLATFORM

}  // namespace weft::device
