#include "transport/forwarder.hpp"

#include <atomic>
#include <utility>

namespace weft {

namespace {

using device::PutDesk;
using device::PutNote;
using device::PutRing;

std::uint32_t acquire(std::uint32_t& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

void release(std::uint32_t& word, std::uint32_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

const PutNote& note_in(const std::byte* slot) { return *reinterpret_cast<const PutNote*>(slot); }

}  // namespace

Forwarder::Forwarder(Fabric& fabric, std::shared_ptr<PutDesk> desk, const std::vector<int>& peers)
    : fabric_(fabric), desk_(std::move(desk)), slot_bytes_(PutRing::slot_bytes(desk_->ranks)) {
  const auto ring_at = [&](Index offset) {
    return reinterpret_cast<PutRing*>(reinterpret_cast<std::byte*>(desk_.get()) + offset);
  };
  for (const int peer : peers) {
    outgoing_.push_back({peer, ring_at(PutDesk::outgoing(peer, desk_->ranks))});
    incoming_.push_back({peer, ring_at(PutDesk::incoming(peer, desk_->ranks))});
  }
}

bool Forwarder::progress() {
  if (!is_busy()) return begin_kernel();
  bool happened = false;
  for (Direction& out : outgoing_) happened |= send(out);
  for (Direction& in : incoming_) happened |= receive(in);
  return happened;
}

/// A kernel ends only when all its directions have, so none is missed.
bool Forwarder::begin_kernel() {
  if (acquire(desk_->kernels) == kernels_) return false;
  ++kernels_;
  signature_ = desk_->signature;
  for (auto* directions : {&outgoing_, &incoming_}) {
    for (Direction& direction : *directions) direction.expects_more = true;
    open_directions_ += directions->size();
  }
  return true;
}

bool Forwarder::send(Direction& out) {
  PutRing& ring = *out.ring;
  bool happened = false;
  for (std::uint32_t next = out.finished + out.under_way.size();
       out.expects_more && acquire(ring.stamp(next)) == next + 1; ++next) {
    std::byte* const slot = slot_of(ring, next);
    out.expects_more = note_in(slot).kind != PutNote::farewell;
    start(out, true, slot, Index{sizeof(PutNote)} + note_in(slot).data_bytes());
    happened = true;
  }
  while (!out.under_way.empty() && out.under_way.front().done) {
    out.under_way.pop_front();
    release(ring.taken, ++out.finished);
    if (out.under_way.empty() && !out.expects_more) --open_directions_;
    happened = true;
  }
  return happened;
}

/// One at a time, since any may be the farewell.
bool Forwarder::receive(Direction& in) {
  PutRing& ring = *in.ring;
  const bool has_arrived = !in.under_way.empty() && in.under_way.front().done;
  if (has_arrived) {
    in.expects_more = note_in(in.under_way.front().data).kind != PutNote::farewell;
    if (!in.expects_more) --open_directions_;
    in.under_way.pop_front();
    release(ring.stamp(in.finished), in.finished + 1);
    ++in.finished;
  }
  const bool starts =
      in.expects_more && in.under_way.empty() && in.finished - acquire(ring.taken) < PutRing::slots;
  if (starts) start(in, false, slot_of(ring, in.finished), slot_bytes_);
  return has_arrived || starts;
}

std::byte* Forwarder::slot_of(PutRing& ring, std::uint32_t number) const {
  return reinterpret_cast<std::byte*>(&ring) + PutRing::slot_offset(number, slot_bytes_);
}

void Forwarder::start(Direction& direction, bool sends, std::byte* slot, Index bytes) {
  fabric_.start(direction.under_way.emplace_back(
      Transfer{Transfer::put, sends, direction.peer, signature_, slot, bytes}));
}

}  // namespace weft
