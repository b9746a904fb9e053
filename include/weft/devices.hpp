#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "weft/export.hpp"
#include "weft/options.hpp"

namespace weft {

/// A GPU, or the host's processors taken together.
struct DeviceInfo {
  Backend backend = Backend::cpu;
  int index = 0;  ///< The vendor's device number in this process.
  std::string name;
  std::string pci_address;
  std::string uuid;           ///< The same in every process that sees the device.
  int architecture = 0;       ///< 90 for compute capability 9.0.
  int multiprocessors = 0;    ///< Or hardware threads.
  int team_memory_bytes = 0;  ///< The most shared memory that a block may have.
  std::size_t memory_bytes = 0;
  bool time_sliced = false;  ///< Processes take turns on it: an NVIDIA GPU without MPS.
};

/// The devices that a communicator with these options would choose from; never empty.
/// Throws if a GPU is present but does not start.
WEFT_API std::vector<DeviceInfo> devices(const Options& options = {});

}  // namespace weft
