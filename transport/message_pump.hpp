#pragma once

#include <deque>
#include <map>
#include <vector>

#include "transport/fabric.hpp"

namespace weft {

/// Moves a group's sends and receives between hosts. Their memory may be out of the network's
/// reach, so they pass through the wire in pieces, which the kernel's teams copy as errands. Each
/// direction of each peer has slots of its own, so no message holds up another.
class MessagePump {
 public:
  MessagePump(Fabric& fabric, device::Desk& desk, const Network::Wire& wire, int ranks);

  void add(const device::Order& message);
  /// Starts the messages that have been added. `finished` is set once the servers are dismissed.
  void serve(int servers, bool& finished);
  /// Says whether anything happened.
  bool progress();

 private:
  struct Piece {
    std::byte* data;
    Transfer transfer;  ///< Its data is the slot.
    bool is_copying = false;
    bool is_copied = false;
    bool has_started = false;
  };

  struct Queue {
    std::deque<device::Order> messages;
    Index taken = 0;  ///< Of the first.
    std::vector<std::byte*> free_slots;
    std::deque<Piece> pieces;  ///< Those that have a slot, in order.
  };

  bool collect_errands();
  void cut_pieces(Queue& queue) const;
  bool advance(Queue& queue);
  bool try_to_copy(Piece& piece);
  void issue(int server, std::byte* from, std::byte* to, Index bytes);

  Fabric& fabric_;
  device::Desk& desk_;
  std::byte* wire_;
  Index wire_bytes_;
  Index piece_bytes_;
  std::map<std::pair<int, device::Order::Kind>, Queue> queues_;
  std::vector<Piece*> errands_;  ///< By server; null if it is free.
  bool* finished_ = nullptr;
};

}  // namespace weft
