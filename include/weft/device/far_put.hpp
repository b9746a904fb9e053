#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>

#include "weft/device/copy.hpp"
#include "weft/device/group.hpp"
#include "weft/device/put_ring.hpp"

// The sending side of put_ring.hpp.

namespace weft::device::inline WEFT_PLATFORM {

WEFT_DEVICE std::byte* slot_of(PutRing& ring, std::uint32_t number, const LaunchJob& job) {
  return reinterpret_cast<std::byte*>(&ring) + PutRing::slot_offset(number, job.slot_bytes);
}

/// Leaves a note for a far rank, with what `fill(data)` writes, behind all that were begun before.
template <AnyGroup Group, class Fill>
WEFT_DEVICE void post_note(const Group& group, int rank, const PutNote& note, const Fill& fill) {
  Contact& contact = group.job().contacts[rank];
  PutRing& ring = *contact.outgoing;
  const bool is_first = group.lane() == 0;
  if (group.any(is_first && has_failed(group.peers()))) return;
  const std::uint32_t number =
      group.from_first_lane(is_first ? increment_on_device(&contact.numbered) : 0);
  const auto write = [&] {
    std::byte* const slot = slot_of(ring, number, group.job());
    if (is_first) new (slot) PutNote(note);
    fill(slot + sizeof(PutNote));
    group.sync();
    if (is_first) store_release(&ring.stamp(number), number + 1);
  };
  // A lone lane writes within its wait, since it may be holding up another of its warp, with which
  // it leaves the loop together.
  constexpr bool is_alone = Group::lanes == 1;
  const auto has_room = [&] {
    const bool is_free = number - load_acquire(&ring.taken) < PutRing::slots;
    if (is_alone && is_free) write();
    return is_free;
  };
  const bool failed =
      group.any(is_first && !group.await(only(group.place_of(rank)), number, has_room));
  if (!is_alone && !failed) write();
}

template <AnyGroup Group>
WEFT_DEVICE void post_note(const Group& group, int rank, const PutNote& note) {
  post_note(group, rank, note, [](std::byte*) {});
}

/// Sends a view in as many notes as it takes. The last one has the signal of `signalling`, if any.
template <AnyGroup Group, class T>
WEFT_OUT_OF_LINE void put_far(Group group, View<const T> from, View<T> to, int rank,
                              PutNote signalling) {
  constexpr int size = sizeof(T);
  const Shape shape = overlap_of(from, to);
  if (shape.empty()) {
    if (signalling.signal.valid()) post_note(group, rank, signalling);
    return;
  }
  const Index room = (group.job().slot_bytes - Index{sizeof(PutNote)}) / size;
  const Index columns = std::min(shape.columns, room);
  for_each_piece(all_of(shape), {room / columns, columns}, [&](const Rect& piece) WEFT_INLINED {
    const bool is_last =
        piece.row + piece.rows == shape.rows && piece.column + piece.columns == shape.columns;
    PutNote note = is_last ? signalling : PutNote{};
    note.element_bytes = size;
    note.rows = static_cast<int>(piece.rows);
    note.columns = static_cast<int>(piece.columns);
    note.to = to.part(piece).address;
    note.row_pitch = to.row_stride * size;
    note.column_pitch = to.has_contiguous_rows() ? size : to.column_stride * size;
    post_note(group, rank, note, [&](std::byte* data) WEFT_INLINED {
      copy_view(group.team(), from.part(piece),
                view(reinterpret_cast<T*>(data), piece.rows, piece.columns));
    });
  });
}

/// Leaves the same note for every far rank.
template <AnyBlock Block>
WEFT_OUT_OF_LINE void post_to_far_ranks(Block block, PutNote note) {
  share_out(block, block.ranks(), [&](int rank) {
    if (block.is_far(rank)) post_note(block.this_lane(), rank, note);
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
