#pragma once

#include <memory>

#include "nccl/comm.hpp"

// The handles that the program holds. A call shares in the ownership of its Comm, so another thread
// may abort that at any moment.

namespace weft::nccl {

std::shared_ptr<Comm> create(const Settings& settings);

/// Throws if it is no live handle of this library.
std::shared_ptr<Comm> find(const Comm* handle);

/// Closes it, and makes its handle invalid.
void retire(Comm& comm, Comm::Work work);

/// Has the communicators that are still open closed when the process exits. Exit handlers run
/// backwards, so this must follow the start of the GPU runtime, whose memory the watchdogs read.
void close_all_at_exit();

}  // namespace weft::nccl
