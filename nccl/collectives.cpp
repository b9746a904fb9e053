// The calls that put work on a stream.

#include "weft/collectives.hpp"

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/group.hpp"
#include "nccl/memory.hpp"
#include "weft/group.hpp"
#include "weft/messages.hpp"

namespace weft::nccl {

namespace {

struct Operands {
  const void* in;
  const void* out;
  std::size_t count;
  DataType type;

  /// Translates the type, and makes long buffers zero-copy where that can be done.
  Type prepare(Comm& comm, Communicator& communicator) const {
    constexpr std::size_t least_bytes = 64 << 10;
    const Type element = translate(type);
    if (count >= least_bytes / size_of(element)) {
      for (const void* data : {in, out}) register_allocation_around(data, comm, communicator);
    }
    return element;
  }
};

/// Calls `call(communicator, type, reduction)`. As in NCCL, an empty collective is not launched.
template <class Call>
Result collective(std::string_view function, const Comm* handle, const Operands& operands, RedOp op,
                  const Call& call) {
  return enqueue(function, handle, [&](Comm& comm, Communicator& communicator) {
    const Type element = operands.prepare(comm, communicator);
    const Reduction reduction = comm.reductions.find(op, element);
    if (operands.count > 0) call(communicator, element, reduction);
  });
}

/// The same for one that only copies, and so calls `call(communicator, type)`.
template <class Call>
Result collective(std::string_view function, const Comm* handle, const Operands& operands,
                  const Call& call) {
  return collective(
      function, handle, operands, RedOp::sum,
      [&](Communicator& comm, Type element, const Reduction&) { call(comm, element); });
}

/// NCCL accepts this and nccl-tests times it, but in neither library is the result defined: a block
/// may arrive before the one in its place has left.
void all_to_all_in_place(void* data, std::size_t count, Type type, Communicator& comm,
                         Stream stream) {
  require(data != nullptr, "sendbuff and recvbuff are null");
  group([&] {
    for (int peer = 0; peer < comm.size(); ++peer) {
      if (peer == comm.rank()) continue;
      std::byte* block = static_cast<std::byte*>(data) + peer * count * size_of(type);
      send(block, count, type, peer, comm, stream);
      recv(block, count, type, peer, comm, stream);
    }
  });
}

}  // namespace

Result ncclAllReduce(const void* in, void* out, std::size_t count, DataType type, RedOp op,
                     Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, op,
                    [&](auto& comm, Type element, auto& how) {
                      all_reduce(in, out, count, element, how, comm, stream);
                    });
}

Result ncclReduce(const void* in, void* out, std::size_t count, DataType type, RedOp op, int root,
                  Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, op,
                    [&](auto& comm, Type element, auto& how) {
                      reduce(in, out, count, element, how, root, comm, stream);
                    });
}

Result ncclReduceScatter(const void* in, void* out, std::size_t count, DataType type, RedOp op,
                         Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, op,
                    [&](auto& comm, Type element, auto& how) {
                      reduce_scatter(in, out, count, element, how, comm, stream);
                    });
}

Result ncclAllGather(const void* in, void* out, std::size_t count, DataType type, Comm* handle,
                     StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, [&](auto& comm, Type element) {
    all_gather(in, out, count, element, comm, stream);
  });
}

Result ncclAlltoAll(const void* in, void* out, std::size_t count, DataType type, Comm* handle,
                    StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, [&](auto& comm, Type element) {
    if (in == out) return all_to_all_in_place(out, count, element, comm, stream);
    all_to_all(in, out, count, element, comm, stream);
  });
}

Result ncclBroadcast(const void* in, void* out, std::size_t count, DataType type, int root,
                     Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, [&](auto& comm, Type element) {
    broadcast(in, out, count, element, root, comm, stream);
  });
}

Result ncclBcast(void* data, std::size_t count, DataType type, int root, Comm* handle,
                 StreamHandle stream) {
  return ncclBroadcast(data, data, count, type, root, handle, stream);
}

Result ncclGather(const void* in, void* out, std::size_t count, DataType type, int root,
                  Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, [&](auto& comm, Type element) {
    gather(in, out, count, element, root, comm, stream);
  });
}

Result ncclScatter(const void* in, void* out, std::size_t count, DataType type, int root,
                   Comm* handle, StreamHandle stream) {
  return collective(__func__, handle, {in, out, count, type}, [&](auto& comm, Type element) {
    scatter(in, out, count, element, root, comm, stream);
  });
}

Result ncclSend(const void* in, std::size_t count, DataType type, int peer, Comm* handle,
                StreamHandle stream) {
  return enqueue(__func__, handle, [&](Comm& owner, Communicator& comm) {
    send(in, count, Operands{in, nullptr, count, type}.prepare(owner, comm), peer, comm, stream);
  });
}

Result ncclRecv(void* out, std::size_t count, DataType type, int peer, Comm* handle,
                StreamHandle stream) {
  return enqueue(__func__, handle, [&](Comm& owner, Communicator& comm) {
    recv(out, count, Operands{nullptr, out, count, type}.prepare(owner, comm), peer, comm, stream);
  });
}

}  // namespace weft::nccl
