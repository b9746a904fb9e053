#pragma once

#include <vector>

#include "tests/support/plain_case.hpp"

namespace test {

inline constexpr std::array all_homes{Home::heap, Home::local, Home::mixed};

/// The choices that the ranks must share, and those that they need not.
struct Chance {
  Chance(const weft::Communicator& comm, int seed)
      : shared(hash(seed, comm.size())),
        own(hash(seed, comm.size(), comm.rank())),
        ranks(comm.size()) {}

  Home home() { return shared.pick({Home::heap, Home::heap, Home::local, Home::mixed}); }
  weft::Type type() { return static_cast<weft::Type>(shared.between(0, weft::type_count - 1)); }
  /// Zero, tiny or up to `largest`; round or not.
  Index count(Index largest);
  /// Often zero on all ranks.
  Index shift() { return own.one_in(2 * ranks) ? own.between(1, 70) : 0; }

  Dice shared, own;
  Index ranks;
};

/// Any contiguous collective, in any form, of at most `largest` elements a block.
PlainCase random_case(Chance& chance, Index largest);

/// Runs one call, with one rank late.
void expect_exact(weft::Communicator& comm, const PlainCase& c);

/// The calls follow each other with no wait, a different rank late for each, and each input is
/// overwritten straight after its call.
void expect_exact_back_to_back(weft::Communicator& comm, const std::vector<PlainCase>& cases);

}  // namespace test
