#pragma once

#include <cstddef>

#include "weft/buffer.hpp"

// What NCCL's interface needs of the GPU runtime before, or without, a communicator.

namespace weft::nccl {

int current_gpu();

/// For a thread of this library. A wrong number is left for Weft to refuse, on all ranks.
void work_on_gpu(int index);

/// Memory of the current GPU that peers can map.
Memory allocate_on_gpu(std::size_t bytes);

}  // namespace weft::nccl
