#pragma once

#include <chrono>
#include <memory>

#include "src/mesh.hpp"
#include "weft/connect.hpp"

namespace weft {

/// Connects the ranks of one host pairwise. Collective. A connection counts only if it opens with
/// the random secret that rank 0 spreads through `all_gather`.
std::unique_ptr<Mesh> join_socket_mesh(const AllGather& all_gather, int rank, int size,
                                       std::chrono::milliseconds timeout);

}  // namespace weft
