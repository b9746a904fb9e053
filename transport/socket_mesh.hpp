#pragma once

#include <chrono>
#include <memory>

#include "src/mesh.hpp"
#include "weft/connect.hpp"

namespace weft {

/// Finds out which ranks share a host, and connects those pairwise; only they can gather through
/// the result. Ranks whose `host_id`s differ are kept apart. Collective. A connection counts only
/// if it opens with the random secret that rank 0 spreads through `all_gather`.
std::unique_ptr<Mesh> join_socket_mesh(const AllGather& all_gather, int rank, int size,
                                       std::chrono::milliseconds timeout,
                                       const std::string& host_id = {});

}  // namespace weft
