#pragma once

#include <memory>

#include "src/device.hpp"
#include "src/mesh.hpp"
#include "weft/options.hpp"

namespace weft {

/// Extends a mesh of neighbours to the ranks of all hosts. Collective. The device must outlive it.
std::unique_ptr<Mesh> join_network_mesh(const AllGather& all_gather,
                                        std::unique_ptr<Mesh> neighbours, const Device& device,
                                        const Options& settings);

}  // namespace weft
