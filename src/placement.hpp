#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "src/settings.hpp"
#include "weft/devices.hpp"

namespace weft {

/// What a rank tells the others so that all can work out who gets which device.
struct Seat {
  static constexpr int max_devices = 64;

  int device_count = 0;
  std::array<std::uint64_t, max_devices> devices{};  ///< Identities, by this rank's numbers.
  std::uint64_t near = 0;  ///< A bit for each device that hangs off the rank's own cores.
  int wanted = -1;         ///< The device that the rank insists on, if any.
  int accustomed = -1;     ///< The device of its process's first communicator, if any.
  std::uint64_t process = 0;
  std::uint64_t host = 0;
  int job_rank = 0;  ///< Among the whole job's processes on this host, by its launcher.
  int job_size = 0;
};

struct Assignment {
  int device;   ///< By the rank's own numbers.
  int sharers;  ///< Ranks on that device, this one included.
};

/// The same in every process that sees the device.
std::uint64_t identity_of(const DeviceInfo& device);

/// Looks up, with hwloc, which devices are near this thread, unless there is nothing to choose.
Seat describe_seat(std::span<const DeviceInfo> devices, int wanted,
                   const Environment& environment = process_environment);

/// One rank's, among those that could want the same devices.
Assignment assign_device(std::span<const Seat> seats, int rank);

/// Spreads the ranks of one machine evenly over the devices, each on a near one where that costs no
/// sharing.
std::vector<Assignment> assign_devices(std::span<const Seat> seats);

}  // namespace weft
