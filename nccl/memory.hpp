#pragma once

#include "nccl/comm.hpp"

namespace weft::nccl {

/// If the pointer is into memory from ncclMemAlloc, registers all of that with the communicator,
/// until it is freed. It does nothing on the CPU, where pages that are in use cannot be shared.
void register_allocation_around(const void* pointer, Comm& comm, Communicator& communicator);

}  // namespace weft::nccl
