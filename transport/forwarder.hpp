#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "transport/fabric.hpp"
#include "weft/device/put_ring.hpp"

namespace weft {

/// The proxy's side of the put rings: while a user's kernel runs, it joins them to those of ranks
/// on other hosts. Each direction ends with a farewell, so no receive is left over.
class Forwarder {
 public:
  Forwarder(Fabric& fabric, std::shared_ptr<device::PutDesk> desk, const std::vector<int>& peers);

  /// Says whether anything happened.
  bool progress();

  /// How many have started.
  [[nodiscard]] std::uint32_t kernels() const { return kernels_; }
  [[nodiscard]] bool is_busy() const { return open_directions_ > 0; }

 private:
  /// One ring's traffic.
  struct Direction {
    int peer;
    device::PutRing* ring;
    std::uint32_t finished = 0;
    std::deque<Transfer> under_way{};
    bool expects_more = false;
  };

  bool begin_kernel();
  bool send(Direction& out);
  bool receive(Direction& in);
  [[nodiscard]] std::byte* slot_of(device::PutRing& ring, std::uint32_t number) const;
  void start(Direction& direction, bool sends, std::byte* slot, Index bytes);

  Fabric& fabric_;
  std::shared_ptr<device::PutDesk> desk_;
  int slot_bytes_;
  std::deque<Direction> outgoing_;
  std::deque<Direction> incoming_;
  std::uint32_t kernels_ = 0;
  std::uint32_t signature_ = 0;
  std::size_t open_directions_ = 0;
};

}  // namespace weft
