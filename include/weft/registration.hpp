#pragma once

#include <utility>

#include "weft/buffer.hpp"

namespace weft {

/// Keeps a range of the caller's memory open to the peers; see Communicator::register_memory.
/// Releasing it is local, never waits and never throws. It may outlive its communicator.
class Registration {
 public:
  Registration() = default;
  Registration(Memory range, bool zero_copy) : range_(std::move(range)), zero_copy_(zero_copy) {}

  /// Whether peers reached the memory directly, rather than through staging, when it was made.
  /// After register_memory, that is alike on all ranks.
  [[nodiscard]] bool zero_copy() const { return range_ && zero_copy_; }

 private:
  Memory range_;
  bool zero_copy_ = false;
};

}  // namespace weft
