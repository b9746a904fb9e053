#pragma once

#include <cstddef>
#include <functional>

#include "weft/communicator.hpp"
#include "weft/export.hpp"
#include "weft/options.hpp"

namespace weft {

/// Gathers `bytes` bytes from every rank into `all`, in rank order, on every rank.
using AllGather = std::function<void(const void* mine, void* all, std::size_t bytes)>;

/// Makes a communicator of the ranks that `all_gather` joins, and makes its GPU the calling
/// thread's current one. Collective; if one rank fails, all throw its reason.
/// `all_gather` is called on this thread only, and never after the return.
WEFT_API Communicator connect(const AllGather& all_gather, int rank, int size,
                              const Options& options = {});

}  // namespace weft
