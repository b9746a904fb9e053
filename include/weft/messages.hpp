#pragma once

#include <cstddef>
#include <span>

#include "weft/communicator.hpp"
#include "weft/export.hpp"
#include "weft/stream.hpp"
#include "weft/types.hpp"

// Messages between pairs of ranks, and the uneven collectives that are made of them.

namespace weft {

/// The nth send to a peer meets that peer's nth recv from this rank, which must have the same count
/// and type. No other rank takes part. Either may wait for the other, so calls that depend on each
/// other, such as a rank's to itself, belong in one group.
WEFT_API void send(const void* data, std::size_t count, Type type, int peer, Communicator& comm,
                   Stream stream = {});
WEFT_API void recv(void* data, std::size_t count, Type type, int peer, Communicator& comm,
                   Stream stream = {});

/// A block of a buffer for each rank, in elements.
struct Blocks {
  std::span<const std::size_t> counts{};
  std::span<const std::size_t> offsets{};  ///< If empty, the blocks follow each other.
  /// Whether both lie in device memory, and are read when the operation runs and not by the call.
  bool on_device = false;
};

/// Sends block p of `send` to rank p, and receives block p of `recv` from it.
WEFT_API void all_to_all_v(const void* send, const Blocks& send_blocks, void* recv,
                           const Blocks& recv_blocks, Type type, Communicator& comm,
                           Stream stream = {});

/// Puts rank r's `blocks.counts[r]` elements in block r of every rank's `recv`.
/// In place if `send` is this rank's block.
WEFT_API void all_gather_v(const void* send, void* recv, const Blocks& blocks, Type type,
                           Communicator& comm, Stream stream = {});

template <Element T>
void send(const T* data, std::size_t count, int peer, Communicator& comm, Stream stream = {}) {
  send(data, count, type_of<T>, peer, comm, stream);
}

template <Element T>
void recv(T* data, std::size_t count, int peer, Communicator& comm, Stream stream = {}) {
  recv(data, count, type_of<T>, peer, comm, stream);
}

template <Element T>
void all_to_all_v(const T* send, const Blocks& send_blocks, T* recv, const Blocks& recv_blocks,
                  Communicator& comm, Stream stream = {}) {
  all_to_all_v(send, send_blocks, recv, recv_blocks, type_of<T>, comm, stream);
}

template <Element T>
void all_gather_v(const T* send, T* recv, const Blocks& blocks, Communicator& comm,
                  Stream stream = {}) {
  all_gather_v(send, recv, blocks, type_of<T>, comm, stream);
}

}  // namespace weft
