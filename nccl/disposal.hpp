#pragma once

#include <chrono>
#include <memory>

#include "weft/communicator.hpp"

// Destroying a communicator waits for the whole GPU, where another's kernel may be spinning until
// the caller gets round to aborting that one too. So it happens on a thread of its own.

namespace weft::nccl {

/// Destroys it once the calls that are using it have returned.
void dispose(std::shared_ptr<Communicator> communicator);

/// Waits for all disposals so far, but no longer than this.
void await_disposals(std::chrono::milliseconds patience);

}  // namespace weft::nccl
