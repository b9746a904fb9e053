#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "weft/device/reducer.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// `fold` for a lone lane, which compilers vectorise only as plain loops over elements. It takes
/// any alignment, and hands each run of results to `store(byte, results, bytes)`.
template <class T, class From, class Store>
WEFT_DEVICE void fold_elements(const Reducer<T>& reducer, int sources, const From& from, int bytes,
                               const Store& store) {
  using Wide = typename Reducer<T>::Wide;
  constexpr int run_bytes = 2048;
  constexpr int size = sizeof(T);
  alignas(64) std::array<Wide, run_bytes / size> totals;
  const Wide neutral = reducer.neutral();
  for (int byte = 0; byte < bytes; byte += run_bytes) {
    const int count = std::min(run_bytes, bytes - byte) / size;
    reducer.with_step([&](const auto& step) {
      for (int source = 0; source < sources; ++source) {
        const std::byte* terms = from(source) + byte;
        const Wide scale = reducer.scale_of(source);
        for (Index i = 0; i < count; ++i) {
          T term;
          memcpy(&term, terms + i * size, size);
          totals[i] = step(source == 0 ? neutral : totals[i], static_cast<Wide>(term), scale);
        }
      }
    });
    for (int i = 0; i < count && reducer.op == Op::average; ++i)
      totals[i] = reducer.mean(totals[i], reducer.divisor_for(sources));
    if constexpr (std::is_class_v<T>) {
      alignas(64) std::array<T, run_bytes / size> narrowed;
      for (int i = 0; i < count; ++i) narrowed[i] = T(totals[i]);
      store(byte, reinterpret_cast<const std::byte*>(narrowed.data()), count * size);
    } else {
      store(byte, reinterpret_cast<const std::byte*>(totals.data()), count * size);
    }
  }
}

/// Reduces tiles, and stores the result to several places, of which one may be a source. All rows
/// are aligned, and padded to whole packs.
template <Lanes Team, class T, RowsList From, RowsList To>
WEFT_DEVICE void reduce_rows(Team team, const Reducer<T>& reducer, const From& from, Extent extent,
                             const To& to) {
  constexpr int size = Team::reduce_batch;
  constexpr int group = Team::reduce_group;
  const int sources = static_cast<int>(from.size());
  if constexpr (Team::lanes == 1) {
    for (int row = 0; row < extent.rows; ++row) {
      fold_elements(
          reducer, sources, [&](int i) { return from[i].at(row, 0); }, extent.bytes,
          [&](int byte, const std::byte* results, int bytes) {
            for (std::size_t i = 0; i < to.size(); ++i) memcpy(to[i].at(row, byte), results, bytes);
          });
    }
  } else {
    for_each_batch<size>(team, extent, [&](const Batch& batch) {
      const auto load = [&](int first, Terms<size, group>& terms) {
        WEFT_UNROLL
        for (int s = 0; s < group; ++s) {
          if (s == 0 || first + s < sources) terms[s] = load_batch<size>(batch, from[first + s]);
        }
      };
      store_batch(batch, fold<size, group>(reducer, sources, load), to);
    });
  }
}

/// The same for rows of any alignment and length. `with_reducer(f)` returns `f(reducer)`.
template <Lanes Team, class WithReducer, RowsList From, RowsList To>
WEFT_DEVICE void reduce_ragged_rows(Team team, const WithReducer& with_reducer, const From& from,
                                    Extent extent, const To& to) {
  constexpr int group = Team::reduce_group;
  const int sources = static_cast<int>(from.size());
  for_each_batch<1>(team, extent, [&](const Batch& batch) WEFT_INLINED {
    const int bytes = std::min(extent.bytes - static_cast<int>(batch.byte), int{pack_bytes});
    const auto load = [&](int first, Terms<1, group>& terms) {
      std::array<Part, group> parts{};
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        if (first + s < sources) parts[s] = {from[first + s].at(batch.row, batch.byte), bytes};
      }
      std::array<Pack, group> packs{};
      if (bytes < pack_bytes) packs = load_parts(parts);
      WEFT_UNROLL
      for (int s = 0; s < group; ++s) {
        terms[s][0] = parts[s].bytes == pack_bytes ? load_unaligned(parts[s].data) : packs[s];
      }
    };
    const Pack result = with_reducer([&](const auto& reducer) WEFT_INLINED {
      return fold<1, group>(reducer, sources, load)[0];
    });
    WEFT_NO_UNROLL
    for (std::size_t i = 0; i < to.size(); ++i) {
      store_part({to[i].at(batch.row, batch.byte), bytes}, result);
    }
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
