#pragma once

#include <cstddef>

#include "src/descriptor.hpp"

namespace weft {

/// A socket whose closing tells peers that this rank has gone. A forked child does not inherit it,
/// so that cannot hide its parent's death. It says goodbye when it is destroyed, and when the
/// process exits with status 0.
class Lifeline {
 public:
  /// What a line carries, once in this order.
  static constexpr std::byte watch_me{1};
  static constexpr std::byte goodbye{2};

  explicit Lifeline(Descriptor socket);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

  [[nodiscard]] const Descriptor& socket() const { return socket_; }

 private:
  Descriptor socket_;
};

}  // namespace weft
