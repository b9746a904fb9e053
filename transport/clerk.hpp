#pragma once

#include <atomic>
#include <cstdint>
#include <deque>

#include "transport/message_pump.hpp"

namespace weft {

/// The proxy's side of the desk: takes orders, carries them out, and counts them as done.
class Clerk {
 public:
  Clerk(Fabric& fabric, device::Desk& desk, const Network::Wire& wire, int ranks)
      : fabric_(fabric), desk_(desk), pump_(fabric, desk, wire, ranks), taken_(desk.posted) {}

  /// Says whether anything happened.
  bool progress() {
    const std::uint32_t before = taken_;
    while (taken_ != std::atomic_ref(desk_.posted).load(std::memory_order_acquire)) {
      take(desk_.orders.at(taken_++ % device::Desk::most_orders));
    }
    const bool happened = pump_.progress() || taken_ != before;
    if (open_.empty() || !open_.front().done) return happened;
    while (!open_.empty() && open_.front().done) open_.pop_front();
    std::atomic_ref(desk_.done).store(taken_ - open_.size(), std::memory_order_release);
    return true;
  }

  [[nodiscard]] std::uint32_t taken() const { return taken_; }
  /// Whether a kernel may be about to finish an errand.
  [[nodiscard]] bool is_busy() const { return !open_.empty(); }

 private:
  void take(const device::Order& order) {
    using device::Order;
    Transfer& transfer =
        open_.emplace_back(Transfer{Transfer::collective, order.kind == Order::send, order.peer,
                                    order.signature, order.data, order.bytes});
    if (order.kind <= Order::send) return fabric_.start(transfer);
    if (order.kind == Order::serve)
      return pump_.serve(static_cast<int>(order.bytes), transfer.done);
    pump_.add(order);
    transfer.done = true;  // The order to serve stands for it.
  }

  Fabric& fabric_;
  device::Desk& desk_;
  MessagePump pump_;
  std::uint32_t taken_;
  std::deque<Transfer> open_;  ///< One for each order, from the first that is not done.
};

}  // namespace weft
