#include "transport/message_pump.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace weft {

namespace {

constexpr Index largest_piece_bytes = 512 << 10;
constexpr Index most_slots = 8;

}  // namespace

// Both ends must cut alike, so pieces leave room for all queues that any group could have.
MessagePump::MessagePump(Fabric& fabric, device::Desk& desk, const Network::Wire& wire, int ranks)
    : fabric_(fabric),
      desk_(desk),
      wire_(wire.memory.get()),
      wire_bytes_(wire.bytes),
      piece_bytes_(std::min(wire.bytes / (2 * Index{ranks}) / 1024 * 1024, largest_piece_bytes)) {}

void MessagePump::add(const device::Order& message) {
  queues_[{message.peer, message.kind}].messages.push_back(message);
}

void MessagePump::serve(int servers, bool& finished) {
  const Index slots = std::min(wire_bytes_ / piece_bytes_ / std::ssize(queues_), most_slots);
  std::byte* slot = wire_;
  for (auto& [key, queue] : queues_) {
    for (Index i = 0; i < slots; ++i, slot += piece_bytes_) queue.free_slots.push_back(slot);
  }
  errands_.assign(servers, nullptr);
  finished_ = &finished;
}

bool MessagePump::progress() {
  if (finished_ == nullptr) return false;
  bool happened = collect_errands();
  for (auto entry = queues_.begin(); entry != queues_.end();) {
    Queue& queue = entry->second;
    cut_pieces(queue);
    happened |= advance(queue);
    entry = queue.pieces.empty() && queue.messages.empty() ? queues_.erase(entry) : ++entry;
  }
  if (!queues_.empty()) return happened;
  for (int server = 0; server < std::ssize(errands_); ++server) {
    issue(server, nullptr, nullptr, device::Errand::dismissal);
  }
  *std::exchange(finished_, nullptr) = true;
  return true;
}

bool MessagePump::collect_errands() {
  bool any = false;
  for (std::size_t server = 0; server < errands_.size(); ++server) {
    device::Errand& errand = desk_.errands.at(server);
    if (errands_[server] == nullptr ||
        std::atomic_ref(errand.served).load(std::memory_order_acquire) != errand.issued) {
      continue;
    }
    std::exchange(errands_[server], nullptr)->is_copied = any = true;
  }
  return any;
}

/// An empty message has one piece.
void MessagePump::cut_pieces(Queue& queue) const {
  for (; !queue.messages.empty() && !queue.free_slots.empty(); queue.free_slots.pop_back()) {
    const device::Order& message = queue.messages.front();
    const Index bytes = std::min(message.bytes - queue.taken, piece_bytes_);
    const auto length = static_cast<std::uint32_t>(message.bytes ^ (message.bytes >> 32));
    queue.pieces.push_back(
        {.data = message.data + queue.taken,
         .transfer = {Transfer::message, message.kind == device::Order::send_message, message.peer,
                      message.signature ^ length, queue.free_slots.back(), bytes,
                      message.signature},
         .is_copied = bytes == 0});
    queue.taken += bytes;
    if (queue.taken < message.bytes) continue;
    queue.messages.pop_front();
    queue.taken = 0;
  }
}

/// A piece is copied and then sent, or received and then copied. Transfers start in order.
bool MessagePump::advance(Queue& queue) {
  bool happened = false;
  bool in_order = true;
  for (Piece& piece : queue.pieces) {
    Transfer& transfer = piece.transfer;
    if (!piece.is_copying && !piece.is_copied && (transfer.sends || transfer.done)) {
      happened |= try_to_copy(piece);
    }
    in_order &= piece.is_copied || !transfer.sends;
    if (!in_order || std::exchange(piece.has_started, true)) continue;
    fabric_.start(transfer);
    happened = true;
  }
  for (auto& pieces = queue.pieces;
       !pieces.empty() && pieces.front().is_copied && pieces.front().transfer.done;
       pieces.pop_front()) {
    queue.free_slots.push_back(pieces.front().transfer.data);
    happened = true;
  }
  return happened;
}

bool MessagePump::try_to_copy(Piece& piece) {
  const auto idle = std::ranges::find(errands_, nullptr);
  if (idle == errands_.end()) return false;
  *idle = &piece;
  piece.is_copying = true;
  const Transfer& transfer = piece.transfer;
  issue(static_cast<int>(idle - errands_.begin()), transfer.sends ? piece.data : transfer.data,
        transfer.sends ? transfer.data : piece.data, transfer.bytes);
  return true;
}

void MessagePump::issue(int server, std::byte* from, std::byte* to, Index bytes) {
  device::Errand& errand = desk_.errands.at(server);
  errand.from = from;
  errand.to = to;
  errand.bytes = bytes;
  std::atomic_ref(errand.issued).store(errand.issued + 1, std::memory_order_release);
}

}  // namespace weft
