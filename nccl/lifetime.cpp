// Asking after a communicator, and ending it.

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/group.hpp"
#include "nccl/handles.hpp"

namespace weft::nccl {

namespace {

// After this long, a call returns and leaves the freeing to go on behind it.
constexpr std::chrono::milliseconds patience_to_abort(500);
constexpr std::chrono::seconds patience_to_destroy(5);

void finish_and_retire(Comm& comm) {
  comm.finish_work("ncclCommDestroy");
  retire(comm, Comm::Work::finished);
}

}  // namespace

Result ncclCommCount(Comm* handle, int* size) {
  return guarded(__func__, [&] { output(size) = find(handle)->world().size; });
}

Result ncclCommUserRank(Comm* handle, int* rank) {
  return guarded(__func__, [&] { output(rank) = find(handle)->world().rank; });
}

Result ncclCommCuDevice(Comm* handle, int* device) {
  return guarded(__func__,
                 [&] { output(device) = find(handle)->settings.options.device.value_or(0); });
}

Result ncclCommGetAsyncError(Comm* handle, Result* state) {
  return guarded(__func__, [&] { output(state) = find(handle)->state(); });
}

Result ncclCommFinalize(Comm* handle) {
  return guarded(__func__, [&] {
    if (handle == nullptr) return Result::success;
    const auto comm = find(handle);
    return perform({comm, [comm] { comm->communicator()->flush(); }});
  });
}

Result ncclCommDestroy(Comm* handle) {
  return guarded(__func__, [&] {
    if (handle == nullptr) return;
    const auto comm = find(handle);
    if (comm->is_open()) {
      perform({.comm = comm, .job = [comm] { finish_and_retire(*comm); }, .waits = true});
    } else {
      retire(*comm, Comm::Work::abandoned);
    }
    linger(patience_to_destroy);
  });
}

Result ncclCommAbort(Comm* handle) {
  return guarded(__func__, [&] {
    if (handle == nullptr) return;
    retire(*find(handle), Comm::Work::abandoned);
    linger(patience_to_abort);
  });
}

Result ncclCommRevoke(Comm* handle, int flags) {
  return guarded(__func__, [&] {
    require(flags == 0, "revokeFlags must be 0");
    find(handle)->revoke();
  });
}

}  // namespace weft::nccl
