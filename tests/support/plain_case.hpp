#pragma once

#include <optional>
#include <ostream>

#include "tests/support/guarded.hpp"

namespace test {

enum class Plain { all_reduce, all_gather, all_to_all };

struct PlainCase {
  Plain collective = Plain::all_reduce;
  Index count = 0;
  weft::Type type = weft::Type::fp32;
  weft::Op op = weft::Op::sum;
  Home send_home = Home::heap;
  Home recv_home = Home::heap;
  Index send_shift = 0;  ///< In bytes; the shifts may differ by rank.
  Index recv_shift = 0;
  bool in_place = false;
};

std::ostream& operator<<(std::ostream& out, const PlainCase& c);

/// The buffers of one call, with data of its own. Making one is collective.
class PlainCall {
 public:
  PlainCall(weft::Communicator& comm, const PlainCase& c);

  /// Gives the call new data, and poisons its output.
  void refill();
  void enqueue(weft::Stream stream = {});
  /// Overwrites the input, in stream order.
  void spoil_input(const void* junk, weft::Stream stream = {});
  /// Compares with a scalar reference.
  [[nodiscard]] testing::AssertionResult is_exact(weft::Stream stream = {});

 private:
  [[nodiscard]] Index send_count() const;
  [[nodiscard]] Index recv_count() const;
  /// The buffer that holds the input, and the byte at which it begins.
  [[nodiscard]] std::pair<Guarded&, Index> input();

  weft::Communicator& comm_;
  PlainCase case_;
  int call_ = 0;
  Guarded send_, recv_;
};

}  // namespace test
