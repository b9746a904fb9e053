#pragma once

#include <cstddef>

#include "src/segments.hpp"

namespace weft {

/// Adds the first segment. It lies in device memory if all neighbours can map each other's, and a
/// test transfer arrives; otherwise, or if some rank `insists_on_host`, the segments go through
/// host memory. Collective.
void add_first_segment(Device& device, Segments& segments, Mesh& mesh, std::size_t bytes,
                       bool insists_on_host);

}  // namespace weft
