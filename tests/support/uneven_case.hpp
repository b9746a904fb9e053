#pragma once

#include <vector>

#include "tests/support/guarded.hpp"

namespace test {

struct UnevenCase {
  bool gathers = false;  ///< all_gather_v, or else all_to_all_v.
  Index largest = 0;     ///< Counts are drawn up to this; a quarter of them are zero.
  weft::Type type = weft::Type::fp32;
  Home send_home = Home::mixed;
  Home recv_home = Home::mixed;
  bool on_device = false;
  bool with_offsets = false;  ///< Blocks then lie in reverse order, with gaps. May differ by rank.
  bool in_place = false;      ///< Of a gather; not for counts that change after the call is made.
};

/// As PlainCall, for the collectives with uneven counts.
class UnevenCall {
 public:
  UnevenCall(weft::Communicator& comm, const UnevenCase& c);

  /// Gives the call new counts and data, and poisons its output.
  void refill();
  void enqueue(weft::Stream stream = {});
  [[nodiscard]] testing::AssertionResult is_exact(weft::Stream stream = {});

 private:
  struct Side {
    Guarded memory;
    weft::Buffer<std::size_t> on_device;  ///< The counts, then the offsets.
    std::vector<std::size_t> counts{}, offsets{};
  };

  [[nodiscard]] Side make_side(Home home) const;
  [[nodiscard]] std::uint64_t seed(int from, int to) const;
  void lay_out(Side& side, bool sending) const;
  [[nodiscard]] weft::Blocks blocks(const Side& side) const;
  void write(Side& side, int block, int from, int to) const;

  weft::Communicator& comm_;
  UnevenCase case_;
  Side send_, recv_;
  int call_ = 0;
};

}  // namespace test
