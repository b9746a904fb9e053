#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "src/descriptor.hpp"
#include "weft/connect.hpp"

namespace weft {

/// The hosts' own connections between the ranks of a communicator, for set-up and for noticing a
/// death; never for data. A transport implements it.
class Mesh {
 public:
  virtual ~Mesh() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// As in "rank 3 (pid 1234 on alpha)".
  [[nodiscard]] virtual std::string name(int rank) const = 0;

  /// These two are collective. They throw if a peer has left, is late past the timeout, or sends
  /// a message of another size.
  virtual void all_gather(const void* mine, void* all, std::size_t bytes) = 0;
  virtual std::vector<Descriptor> share(const Descriptor& file) = 0;
  /// The same among `members` alone, in their order. This rank is one of them.
  virtual void all_gather_among(std::span<const int> members, const void* mine, void* all,
                                std::size_t bytes) = 0;

  /// A bit for each rank that has left. Any thread may call this and `leave`.
  [[nodiscard]] virtual std::uint64_t departed() const = 0;
  /// Hangs up on all peers, and ends any wait for them.
  virtual void leave() = 0;

  [[nodiscard]] AllGather gatherer() {
    return [this](const void* mine, void* all, std::size_t bytes) { all_gather(mine, all, bytes); };
  }
};

}  // namespace weft
