#pragma once

#include <chrono>
#include <cstddef>

#include "transport/invitation.hpp"

namespace weft {

/// Calls all addresses at once, and keeps the first that gives the right greeting, so that the
/// password goes to no stranger. Not valid if all refuse, or say something else.
Descriptor find_usher(std::span<const stream_socket::Address> addresses,
                      const Invitation::Greeting& greeting, Deadline deadline);

/// A rank's connection to the usher of a unique id.
class Guest {
 public:
  Guest(Invitation invitation, int rank, int size, std::chrono::milliseconds timeout);

  /// Collective. Throws if the usher has gone, or finds fault with any of the ranks.
  void all_gather(const void* mine, void* all, std::size_t bytes);
  void set_timeout(std::chrono::milliseconds timeout) { timeout_ = timeout; }

 private:
  Invitation invitation_;
  int rank_;
  int size_;
  std::chrono::milliseconds timeout_;
  Descriptor socket_;
};

}  // namespace weft
