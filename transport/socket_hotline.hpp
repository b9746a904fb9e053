#pragma once

#include <memory>
#include <optional>
#include <string>

#include "src/hotline.hpp"
#include "src/mesh.hpp"

namespace weft {

/// Gives each rank a door, on TCP too if the ranks span hosts. Connections last for one question,
/// but for a rank's lifelines to the two beside it. Collective; the mesh must outlive it.
std::unique_ptr<Hotline> open_socket_hotline(Mesh& mesh, const Options& settings);

/// Where its ranks listen for each other over TCP; nowhere if they share a host.
std::optional<std::string> interfaces_for(const Mesh& mesh, const Options& settings);

}  // namespace weft
