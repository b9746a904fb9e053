#include "src/cpu_device.hpp"

#include <unistd.h>

#include <thread>

namespace weft {

DeviceInfo cpu_info() {
  DeviceInfo info;
  info.name = info.uuid = "CPU";
  info.multiprocessors = static_cast<int>(std::thread::hardware_concurrency());
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return info;
}

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

}  // namespace weft
