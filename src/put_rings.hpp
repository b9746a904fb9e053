#pragma once

#include "src/depot.hpp"

namespace weft {

/// Collective. Gives a depot its contacts and its put desk; see weft/device/put_ring.hpp.
void open_put_rings(Device& device, Segments& segments, Mesh& mesh, Depot& depot);

}  // namespace weft
