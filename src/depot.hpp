#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "src/network.hpp"
#include "src/segments.hpp"

namespace weft {

/// The staging memory of a communicator that spans hosts, or goes through host memory. Neighbours
/// reach a rank's *shelf*, and the network its *wire*. Each is divided into bays, one for each part
/// of a call that is under way.
struct Depot {
  static constexpr int bays = 3;
  static constexpr Index bay_bytes = 16 << 20;
  static constexpr Index bytes = bays * bay_bytes;

  std::vector<std::byte*> shelves;  ///< By place.
  std::byte* wire = nullptr;
  bool wire_is_open = false;      ///< It follows the shelf, so neighbours reach it too.
  device::Desk* desks = nullptr;  ///< Null on one host, where the wire is device memory:
  Memory own_wire{};              ///< this.
  Memory contacts{};              ///< A device::Contact for each rank.
  std::shared_ptr<device::PutDesk> put_desk{};
  Index segment = 0;  ///< Of the shelves.

  [[nodiscard]] bool is_on_a_shelf(const std::byte* pointer) const {
    return std::ranges::any_of(shelves, [&](const std::byte* shelf) {
      return pointer >= shelf && pointer < shelf + bytes;
    });
  }
};

/// Collective. The memory lives as long as the segments and the mesh.
Depot open_depot(Device& device, Segments& segments, Mesh& mesh);

}  // namespace weft
