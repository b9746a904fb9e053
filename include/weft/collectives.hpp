#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/communicator.hpp"
#include "weft/epilogues.hpp"
#include "weft/export.hpp"
#include "weft/matrix.hpp"
#include "weft/reduction.hpp"
#include "weft/stream.hpp"
#include "weft/types.hpp"

// The plain collectives, in NCCL's argument order. Any device memory of any alignment will do, and
// ranks may differ in that; heap buffers are fastest. On a GPU a call enqueues and returns.
// `send` and `recv` must not overlap, except where a call says what "in place" means.

namespace weft {

/// Combines every rank's `count` elements, in rank order. In place if `send == recv`.
WEFT_API void all_reduce(const void* send, void* recv, std::size_t count, Type type,
                         const Reduction& reduction, Communicator& comm, Stream stream = {});

/// The same, for `root` alone; the others' `recv` is ignored.
WEFT_API void reduce(const void* send, void* recv, std::size_t count, Type type,
                     const Reduction& reduction, int root, Communicator& comm, Stream stream = {});

/// Gives rank r the combination of every rank's `count` elements at `send + r * count`.
/// In place if `recv == send + rank * count`.
WEFT_API void reduce_scatter(const void* send, void* recv, std::size_t count, Type type,
                             const Reduction& reduction, Communicator& comm, Stream stream = {});

/// Puts rank r's `count` elements at `recv + r * count` on every rank.
/// In place if `send == recv + rank * count`.
WEFT_API void all_gather(const void* send, void* recv, std::size_t count, Type type,
                         Communicator& comm, Stream stream = {});

/// The same, for `root` alone; the others' `recv` is ignored.
WEFT_API void gather(const void* send, void* recv, std::size_t count, Type type, int root,
                     Communicator& comm, Stream stream = {});

/// Gives every rank `root`'s elements; the others' `send` is ignored. In place if `send == recv`.
WEFT_API void broadcast(const void* send, void* recv, std::size_t count, Type type, int root,
                        Communicator& comm, Stream stream = {});

/// Gives rank r the `count` elements at `root`'s `send + r * count`; the others' `send` is ignored.
/// In place if `recv == send + root * count`.
WEFT_API void scatter(const void* send, void* recv, std::size_t count, Type type, int root,
                      Communicator& comm, Stream stream = {});

/// Puts the `count` elements at rank r's `send + p * count` at rank p's `recv + r * count`.
WEFT_API void all_to_all(const void* send, void* recv, std::size_t count, Type type,
                         Communicator& comm, Stream stream = {});

/// Holds the stream until every rank's has come this far; what they wrote before is then visible.
WEFT_API void barrier(Communicator& comm, Stream stream = {});

// Strided forms. Rows are contiguous, and their stride may differ between matrices and ranks.
// Shards are those of weft::shard, so an extent need not be a multiple of the rank count.

/// In place if `send` and `recv` are the same view.
WEFT_API void all_reduce(const ConstMatrix& send, const Matrix& recv, const Reduction& reduction,
                         Communicator& comm, Stream stream = {});

/// A sum of fp16, bf16 or fp32, and then the residual and the norm, in one kernel. Not in a group.
WEFT_API void all_reduce(const ConstMatrix& send, const Matrix& recv, const RmsNorm& norm,
                         Communicator& comm, Stream stream = {});

/// `recv` is this rank's shard, along `axis`, of the combination of every rank's `send`.
/// In place if it is that part of `send`.
WEFT_API void reduce_scatter(const ConstMatrix& send, const Matrix& recv, Axis axis,
                             const Reduction& reduction, Communicator& comm, Stream stream = {});

/// `send` is this rank's shard of `recv` along `axis`. In place if it is that part of `recv`.
WEFT_API void all_gather(const ConstMatrix& send, const Matrix& recv, Axis axis, Communicator& comm,
                         Stream stream = {});

/// Of a whole matrix, `send` is this rank's shard along `other(split)`, and `recv` along `split`.
WEFT_API void all_to_all(const ConstMatrix& send, const Matrix& recv, Axis split,
                         Communicator& comm, Stream stream = {});

// Typed forms.

/// An input of `T`, or nullptr.
template <class T>
using Input = const std::type_identity_t<T>*;

template <Element T>
void all_reduce(const T* send, T* recv, std::size_t count, const Reduction& reduction,
                Communicator& comm, Stream stream = {}) {
  all_reduce(send, recv, count, type_of<T>, reduction, comm, stream);
}

template <Element T>
void reduce(const T* send, std::type_identity_t<T>* recv, std::size_t count,
            const Reduction& reduction, int root, Communicator& comm, Stream stream = {}) {
  reduce(send, recv, count, type_of<T>, reduction, root, comm, stream);
}

template <Element T>
void reduce_scatter(const T* send, T* recv, std::size_t count, const Reduction& reduction,
                    Communicator& comm, Stream stream = {}) {
  reduce_scatter(send, recv, count, type_of<T>, reduction, comm, stream);
}

template <Element T>
void all_gather(const T* send, T* recv, std::size_t count, Communicator& comm, Stream stream = {}) {
  all_gather(send, recv, count, type_of<T>, comm, stream);
}

template <Element T>
void gather(const T* send, std::type_identity_t<T>* recv, std::size_t count, int root,
            Communicator& comm, Stream stream = {}) {
  gather(send, recv, count, type_of<T>, root, comm, stream);
}

template <Element T>
void broadcast(Input<T> send, T* recv, std::size_t count, int root, Communicator& comm,
               Stream stream = {}) {
  broadcast(send, recv, count, type_of<T>, root, comm, stream);
}

template <Element T>
void scatter(Input<T> send, T* recv, std::size_t count, int root, Communicator& comm,
             Stream stream = {}) {
  scatter(send, recv, count, type_of<T>, root, comm, stream);
}

template <Element T>
void all_to_all(const T* send, T* recv, std::size_t count, Communicator& comm, Stream stream = {}) {
  all_to_all(send, recv, count, type_of<T>, comm, stream);
}

}  // namespace weft
