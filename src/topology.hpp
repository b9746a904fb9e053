#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "weft/devices.hpp"

struct hwloc_topology;

namespace weft {

/// What is near what in a host, by hwloc.
class Topology {
 public:
  static const Topology& of_this_host();
  /// From what lstopo writes.
  static Topology from_xml(const std::string& xml);

  /// A bit for each device that hangs off the calling thread's cores.
  [[nodiscard]] std::uint64_t near_devices(std::span<const DeviceInfo> devices) const;

  /// The active RDMA port that is nearest to the device, or for the CPU to the calling thread, as
  /// in "mlx5_0:1"; empty if there is none. Ranks take turns among equally near ones.
  [[nodiscard]] std::string nearest_card(const DeviceInfo& device, int turn) const;

  /// Those that the calling thread is bound to; or if that is all, a share among so many ranks.
  [[nodiscard]] int cores_of_a_rank(int ranks) const;

  /// Keeps the calling thread to those of its cores that are near the device, if any is. Not to
  /// one: it would starve whenever a spinning thread came to share that.
  void bind_near(const DeviceInfo& device) const;

 private:
  explicit Topology(const std::string& xml);

  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace weft
