#pragma once

#include <cstdint>

#include "weft/device/far_put.hpp"
#include "weft/device/group.hpp"
#include "weft/device/notice.hpp"

// Ordering. A group's barrier puts all that its lanes did before the first lane's release of a
// signal, and all that they do later after that lane's acquire of one. For a far rank, the ring
// keeps the signal behind the group's puts, and the porter releases it.

namespace weft::device::inline WEFT_PLATFORM {

WEFT_DEVICE void update_signal(const Peers& peers, int place, const PutNote& note) {
  auto* const signal = reinterpret_cast<Signal*>(peers.translate(note.signal, place));
  if (note.update == Update::set) return store_release(signal, note.value);
  atomic_add(signal, note.value, std::memory_order_release);
}

WEFT_DEVICE PutNote note_of(const Notice& notice) {
  return {.update = notice.update, .signal = notice.signal.address, .value = notice.value};
}

/// Whoever sees the signal also sees what the group has put to that rank before, and unless the
/// rank is far, all else that it has written.
template <AnyGroup Group>
WEFT_DEVICE void signal(const Group& group, const Notice& notice, int rank) {
  if constexpr (Group::reach == Reach::anywhere) {
    if (group.is_far(rank)) return post_note(group, rank, note_of(notice));
  }
  group.sync();
  if (group.lane() == 0 && !has_failed(group.peers())) {
    update_signal(group.peers(), group.place_of(rank), note_of(notice));
  }
}

/// Waits until this rank's signal is at least `value`. False if the communicator has failed
/// instead. Naming the sender lets a timeout name it too.
template <AnyGroup Group>
WEFT_DEVICE bool wait(const Group& group, const Signal* signal, Signal value, int from = any_rank) {
  bool failed = false;
  if (group.lane() == 0) {
    const RankSet senders = from == any_rank ? group.other_places() : only(group.place_of(from));
    failed = !group.await(senders, static_cast<std::uint32_t>(value),
                          [&] { return load_acquire(signal) >= value; });
  }
  return !group.any(failed);
}

}  // namespace weft::device::inline WEFT_PLATFORM
