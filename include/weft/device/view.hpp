#pragma once

#include <concepts>
#include <type_traits>

#include "weft/communicator.hpp"
#include "weft/device/launch_job.hpp"
#include "weft/device/peers.hpp"
#include "weft/shape.hpp"

// Typed pointers and matrices, as kernels take them. All of it also runs on the host.

namespace weft::device {

/// A pointer into the symmetric heap, which also names the same place on every other rank. It is
/// used like this rank's own pointer, and owns nothing.
template <class T>
struct Symmetric {
  T* data = nullptr;
  HeapAddress address{};

  constexpr operator T*() const { return data; }
  constexpr T* operator->() const { return data; }

  template <std::integral Count>
  constexpr Symmetric operator+(Count count) const {
    const auto elements = static_cast<Index>(count);
    return {data + elements, {address.segment, address.offset + elements * Index{sizeof(T)}}};
  }
  template <std::integral Count>
  constexpr Symmetric operator-(Count count) const {
    return *this + -static_cast<Index>(count);
  }
};

/// Throws unless the pointer is in a buffer from Communicator::allocate.
template <class T>
Symmetric<T> symmetric(T* pointer, const Communicator& comm) {
  return {pointer, detail::heap_address(pointer, comm)};
}

template <class T>
Symmetric<T> symmetric(const Buffer<T>& buffer, const Communicator& comm) {
  return symmetric(buffer.data(), comm);
}

/// A matrix; it owns nothing. Strides count elements, and may be negative.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 1;
  HeapAddress address{};  ///< Of the first element; valid if the view is of a Symmetric pointer.

  [[nodiscard]] constexpr Shape shape() const { return {rows, columns}; }
  [[nodiscard]] constexpr bool has_contiguous_rows() const {
    return column_stride == 1 || columns <= 1;
  }

  constexpr T& operator()(Index row, Index column) const {
    return data[row * row_stride + column * column_stride];
  }

  [[nodiscard]] constexpr View transposed() const {
    return {data, columns, rows, column_stride, row_stride, address};
  }

  /// As much of a tile, or of any rectangle, as lies inside.
  [[nodiscard]] constexpr View part(const Rect& rect) const {
    const Rect inside = intersect(rect, all_of(shape()));
    const Index first =
        inside.empty() ? 0 : inside.row * row_stride + inside.column * column_stride;
    const Symmetric<T> start = Symmetric<T>{data, address} + first;
    return {start.data, inside.rows, inside.columns, row_stride, column_stride, start.address};
  }

  template <std::same_as<const T> Const>
  constexpr operator View<Const>() const {
    return {data, rows, columns, row_stride, column_stride, address};
  }
};

/// A view that is known to be in the symmetric heap, and so can be asked for on another rank.
template <class T>
struct SymmetricView : View<T> {
  [[nodiscard]] constexpr SymmetricView transposed() const { return {View<T>::transposed()}; }
  [[nodiscard]] constexpr SymmetricView part(const Rect& rect) const {
    return {View<T>::part(rect)};
  }
};

template <class T>
constexpr View<T> view(T* data, Index rows, Index columns, Index row_stride,
                       Index column_stride = 1) {
  return {data, rows, columns, row_stride, column_stride};
}

template <class T>
constexpr SymmetricView<T> view(Symmetric<T> data, Index rows, Index columns, Index row_stride,
                                Index column_stride = 1) {
  return {{data.data, rows, columns, row_stride, column_stride, data.address}};
}

/// Dense and row-major.
template <class Pointer>
constexpr auto view(Pointer data, Index rows, Index columns) {
  return view(data, rows, columns, columns);
}

template <class From, class To>
concept SameElements = std::same_as<std::remove_const_t<From>, To>;

}  // namespace weft::device
