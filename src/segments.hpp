#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "src/device.hpp"
#include "src/mesh.hpp"
#include "weft/device/peers.hpp"

namespace weft {

/// The pieces of device memory that every rank has one of and maps all of, and the table through
/// which kernels find them. Adding and removing are collective.
class Segments {
 public:
  Segments(Device& device, Mesh& mesh);

  /// Returns the lowest unused number. The memory is zeroed.
  Index add(std::size_t bytes);
  /// No rank may have work in flight that uses them.
  void remove(std::span<const Index> numbers);

  [[nodiscard]] std::byte* translate(device::HeapAddress address, int rank) const;
  /// Keeps this rank's copy of a segment alive.
  [[nodiscard]] std::shared_ptr<void> owner(Index number) const;
  /// In device memory; see device::Peers.
  [[nodiscard]] std::byte* const* table() const;

 private:
  static constexpr Index max_segments = 1024;

  Device& device_;
  Mesh& mesh_;
  Memory table_;
  std::map<Index, std::vector<std::shared_ptr<std::byte>>> mappings_;  ///< By number, then rank.
};

}  // namespace weft
