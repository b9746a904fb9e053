#pragma once

#include <cstddef>
#include <functional>

#include "weft/buffer.hpp"

// What NCCL's interface needs of the GPU runtime before, or without, a communicator.

namespace weft::nccl {

int current_gpu();

/// For a thread of this library. A wrong number is left for Weft to refuse, on all ranks.
void work_on_gpu(int index);

/// Runs what is no part of a graph that the program may be capturing.
void beside_capture(const std::function<void()>& action);

void await_gpu(int index);

/// Memory of the current GPU that peers can map.
Memory allocate_on_gpu(std::size_t bytes);

}  // namespace weft::nccl
