#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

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

/// Lets the ranks of one communicator find each other. Pass its bytes to them in any way, and to
/// nobody else: it holds the secret that admits a rank.
struct UniqueId {
  std::array<std::byte, 128> bytes{};
};

/// Makes an id that is good for one communicator. A thread of this process, which need not be a
/// rank, introduces the ranks and then ends; as it does if none comes within the timeout.
WEFT_API UniqueId unique_id(const Options& options = {});

/// Makes a communicator of the processes or threads that pass this id; otherwise as above.
WEFT_API Communicator connect(const UniqueId& id, int rank, int size, const Options& options = {});

/// Makes all ranks of a communicator in this process, spread over its GPUs, and returns them in
/// rank order. Ranks that share a GPU need a stream each.
WEFT_API std::vector<Communicator> connect_all(int ranks, const Options& options = {});

namespace detail {
/// For from_mpi. Zero waits for ever.
WEFT_API std::chrono::milliseconds timeout_to_meet(const Options& options);
}  // namespace detail

}  // namespace weft
