#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "weft/reduction.hpp"

namespace bench {

enum class Collective {
  none,
  connect,
  barrier,
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,
  gather,
  scatter,
  send_recv,
  all_to_all_v,
  all_gather_v,
  tile_put,
  tile_get,
};

/// What sets a collective apart.
struct Kind {
  enum Trait : unsigned {
    reduces = 1,
    deals = 2,     ///< The input has a block for each rank.
    collects = 4,  ///< The output has a block from each rank.
    from_root = 8,
    to_root = 16,
    uneven = 32,
    principal = 64,   ///< It has a strided form, and is compared with a copy.
    in_kernel = 128,  ///< It is a call of the device API.
  };

  std::string_view name;
  unsigned traits = 0;

  [[nodiscard]] constexpr bool has(unsigned any) const { return (traits & any) != 0; }
};

/// In the order of Collective.
inline constexpr std::array<Kind, 16> kinds{{
    {"gemm"},
    {"connect"},
    {"barrier"},
    {"all_reduce", Kind::principal | Kind::reduces},
    {"all_gather", Kind::principal | Kind::collects},
    {"reduce_scatter", Kind::principal | Kind::reduces | Kind::deals},
    {"all_to_all", Kind::principal | Kind::deals | Kind::collects},
    {"broadcast", Kind::from_root},
    {"reduce", Kind::reduces | Kind::to_root},
    {"gather", Kind::collects | Kind::to_root},
    {"scatter", Kind::deals | Kind::from_root},
    {"send_recv"},
    {"all_to_all_v", Kind::uneven | Kind::deals | Kind::collects},
    {"all_gather_v", Kind::uneven | Kind::collects},
    {"tile_put", Kind::in_kernel},
    {"tile_get", Kind::in_kernel},
}};

constexpr const Kind& kind_of(Collective collective) {
  return kinds.at(static_cast<std::size_t>(collective));
}

/// A plain collective's arguments, as one rank passes them to any library.
struct Traffic {
  Collective collective;
  weft::Type type;
  std::size_t count;  ///< As in the collective's signature; of uneven blocks, the mean.
  int rank;
  int ranks;
  weft::Op op = weft::Op::sum;
  int root = 0;

  [[nodiscard]] bool has(unsigned traits) const { return kind_of(collective).has(traits); }
  [[nodiscard]] int next() const { return (rank + 1) % ranks; }
  [[nodiscard]] int previous() const { return (rank + ranks - 1) % ranks; }

  [[nodiscard]] std::size_t bytes(bool block_for_each_rank) const {
    return count * weft::size_of(type) * (block_for_each_rank ? ranks : 1);
  }
  [[nodiscard]] std::size_t send_bytes() const { return bytes(has(Kind::deals)); }
  [[nodiscard]] std::size_t recv_bytes() const { return bytes(has(Kind::collects)); }

  /// Of each rank's block, in elements; the same in `send` as in `recv`.
  [[nodiscard]] std::vector<std::size_t> counts() const;
  [[nodiscard]] std::vector<std::size_t> offsets() const;
  [[nodiscard]] weft::Reduction reduction() const;
};

/// A rank's factor in a premultiplied sum.
constexpr int scale_of(int rank) { return 1 + rank % 3; }

}  // namespace bench
