#pragma once

#include <cstddef>

#include "weft/communicator.hpp"
#include "weft/export.hpp"
#include "weft/stream.hpp"
#include "weft/types.hpp"

// The plain collectives, in NCCL's argument order. Any device memory of any alignment will do, and
// ranks may differ in that; heap buffers are fastest. On a GPU a call enqueues and returns.

namespace weft {

/// Combines every rank's `count` elements, in rank order. In place if `send == recv`.
WEFT_API void all_reduce(const void* send, void* recv, std::size_t count, Type type, Op op,
                         Communicator& comm, Stream stream = {});

/// Puts rank r's `count` elements at `recv + r * count` on every rank.
/// In place if `send == recv + rank * count`.
WEFT_API void all_gather(const void* send, void* recv, std::size_t count, Type type,
                         Communicator& comm, Stream stream = {});

/// Puts the `count` elements at rank r's `send + p * count` at rank p's `recv + r * count`.
/// The buffers must not overlap.
WEFT_API void all_to_all(const void* send, void* recv, std::size_t count, Type type,
                         Communicator& comm, Stream stream = {});

/// Holds the stream until every rank's has come this far; what they wrote before is then visible.
WEFT_API void barrier(Communicator& comm, Stream stream = {});

template <Element T>
void all_reduce(const T* send, T* recv, std::size_t count, Op op, Communicator& comm,
                Stream stream = {}) {
  all_reduce(send, recv, count, type_of<T>, op, comm, stream);
}

template <Element T>
void all_gather(const T* send, T* recv, std::size_t count, Communicator& comm, Stream stream = {}) {
  all_gather(send, recv, count, type_of<T>, comm, stream);
}

template <Element T>
void all_to_all(const T* send, T* recv, std::size_t count, Communicator& comm, Stream stream = {}) {
  all_to_all(send, recv, count, type_of<T>, comm, stream);
}

}  // namespace weft
