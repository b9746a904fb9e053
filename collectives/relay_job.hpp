#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/message_job.hpp"
#include "weft/device/desk.hpp"
#include "weft/reduction.hpp"

// What the kernel that takes data across hosts is told.

namespace weft {

/// A copy or a reduction in memory that this rank maps.
struct Haul {
  enum Kind : std::uint8_t {
    copy,
    spread,      ///< A copy in which the elements of a row lie `step` bytes apart.
    accumulate,  ///< The same, but fp32 elements are added to what is there.
    fold,        ///< Combines terms that lie `from.step` bytes apart.
    scale,       ///< Stores this rank's scale as a Reducer reads it.
  };

  struct Lines {
    std::byte* data;
    Index pitch;
    Index step;
  };

  Lines from;
  Lines to;
  std::byte* also;              ///< Gets a fold's result too, unless it is null.
  Lines own;                    ///< Stands in for one of the terms.
  const std::uint64_t* scales;  ///< Of the terms of a premultiplied sum.
  int rows;
  int bytes;
  std::int16_t terms;
  std::int16_t own_term;
  std::int16_t divisor;  ///< Of an average.
  Kind kind;
  std::uint8_t element_bytes;
  Op op;
};

/// An order for a proxy, whose place and length the kernel may have to read.
struct Posting {
  Message message;
  device::Order::Kind kind;
  std::uint8_t proxy = 0;   ///< These two are filled in at the launch.
  std::uint8_t number = 0;  ///< Among the launch's orders for that proxy.
};

/// One launch, which does up to four things in this order: posts orders for what earlier launches
/// have made, awaits orders, meets its neighbours, and hauls.
struct RelayJob {
  static constexpr int no_wait = -1;

  /// What it has to do with one proxy.
  struct Dealings {
    int orders = 0;
    int left_open = no_wait;  ///< It awaits all orders but so many.
  };

  device::Peers peers;
  device::Desk* desks;
  std::uint32_t signature;
  Type type;
  Reduction::Scale scale;
  int teams;
  std::array<Dealings, device::most_proxies> dealings;
  bool meets;  ///< Then its neighbours launch as many teams.
  int posting_count;
  int haul_count;
  std::array<Posting, 16> postings;
  std::array<Haul, 20> hauls;
};

static_assert(sizeof(RelayJob) <= 4096, "Every GPU takes this many bytes of parameters.");

}  // namespace weft
