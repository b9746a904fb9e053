#pragma once

#include <chrono>
#include <cstddef>

#include "transport/invitation.hpp"

namespace weft {

/// A rank's connection to the usher of a unique id.
class Guest {
 public:
  Guest(const Invitation& invitation, int rank, int size, std::chrono::milliseconds timeout);

  /// Collective. Throws if the usher has gone, or finds fault with any of the ranks.
  void all_gather(const void* mine, void* all, std::size_t bytes);

 private:
  Invitation invitation_;
  int rank_;
  int size_;
  std::chrono::milliseconds timeout_;
  Descriptor socket_;
};

}  // namespace weft
