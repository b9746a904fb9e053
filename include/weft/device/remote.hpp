#pragma once

#include <type_traits>

#include "weft/device/copy.hpp"
#include "weft/device/far_put.hpp"
#include "weft/device/group.hpp"
#include "weft/device/signals.hpp"
#include "weft/device/view.hpp"

// Other ranks' memory. A `rank` is one of the communicator's, and may be the caller's own.
//
// Get, put and copy take so many elements, or what two views both have. They begin and end with the
// group's barrier, so any lane may have written the source, and may then reuse it or read a local
// target. The target's own rank learns of a put from a signal or a barrier.

namespace weft::device::inline WEFT_PLATFORM {

template <DirectGroup Group, class T>
WEFT_DEVICE T* translate(const Group& group, Symmetric<T> pointer, int rank) {
  return reinterpret_cast<T*>(group.peers().translate(pointer.address, rank));
}

template <DirectGroup Group, class T>
WEFT_DEVICE View<T> translate(const Group& group, const SymmetricView<T>& own, int rank) {
  T* const data =
      own.shape().empty() ? nullptr : translate(group, Symmetric<T>{own.data, own.address}, rank);
  return view(data, own.rows, own.columns, own.row_stride, own.column_stride);
}

/// These two are plain accesses, which each lane makes for itself.
template <DirectGroup Group, class T>
WEFT_DEVICE T load(const Group& group, Symmetric<T> from, int rank) {
  return *translate(group, from, rank);
}

template <DirectGroup Group, class T>
WEFT_DEVICE void store(const Group& group, const std::type_identity_t<T>& value, Symmetric<T> to,
                       int rank) {
  *translate(group, to, rank) = value;
}

/// Between any memory that the lanes address, translated or not. The two must not overlap.
template <AnyGroup Group, class To, SameElements<To> From>
WEFT_DEVICE void copy(const Group& group, const View<From>& from, const View<To>& to) {
  group.sync();
  copy_view(group.team(), from, to);
  group.sync();
}

/// From one rank to another, neither of which need be the caller.
template <DirectGroup Group, class To, SameElements<To> From>
WEFT_DEVICE void copy(const Group& group, const SymmetricView<From>& from, int from_rank,
                      const SymmetricView<To>& to, int to_rank) {
  copy(group, translate(group, from, from_rank), translate(group, to, to_rank));
}

template <DirectGroup Group, class To, SameElements<To> From>
WEFT_DEVICE void get(const Group& group, const SymmetricView<From>& from, const View<To>& to,
                     int rank) {
  copy(group, translate(group, from, rank), to);
}

/// With a notice, it then signals that rank.
template <AnyGroup Group, class To, SameElements<To> From>
WEFT_DEVICE void put(const Group& group, const View<From>& from, const SymmetricView<To>& to,
                     int rank, const Notice& notice = {}) {
  if constexpr (Group::reach == Reach::anywhere) {
    if (group.is_far(rank)) return put_far<Group, To>(group, from, to, rank, note_of(notice));
  }
  View<To> target = to;
  if (!to.shape().empty()) {
    target.data = reinterpret_cast<To*>(group.peers().translate(to.address, group.place_of(rank)));
  }
  copy(group, from, target);
  if (notice.signal.address.valid()) signal(group, notice, rank);
}

// The same for so many elements in a row, of any trivially copyable type.

template <class T>
WEFT_DEVICE auto bytes_at(Symmetric<T> data, Index count) {
  const auto bytes = bytes_at(data.data, count, data.address);
  return SymmetricView<std::remove_pointer_t<decltype(bytes.data)>>{bytes};
}

template <AnyGroup Group, class T>
WEFT_DEVICE void copy(const Group& group, const std::type_identity_t<T>* from, T* to, Index count) {
  copy(group, bytes_at(from, count), bytes_at(to, count));
}

template <DirectGroup Group, class To, SameElements<To> From>
WEFT_DEVICE void copy(const Group& group, Symmetric<From> from, int from_rank, Symmetric<To> to,
                      int to_rank, Index count) {
  copy(group, bytes_at(from, count), from_rank, bytes_at(to, count), to_rank);
}

template <DirectGroup Group, class T>
WEFT_DEVICE void get(const Group& group, Symmetric<T> from, std::remove_const_t<T>* to, Index count,
                     int rank) {
  get(group, bytes_at(from, count), bytes_at(to, count), rank);
}

template <AnyGroup Group, class T>
WEFT_DEVICE void put(const Group& group, const std::type_identity_t<T>* from, Symmetric<T> to,
                     Index count, int rank, const Notice& notice = {}) {
  put(group, bytes_at(from, count), bytes_at(to, count), rank, notice);
}

}  // namespace weft::device::inline WEFT_PLATFORM
