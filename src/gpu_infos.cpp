#include <unistd.h>

#include <array>
#include <tuple>

#include "src/device.hpp"
#include "src/gpu_dialect.hpp"

namespace weft {

namespace {

using vendor::check;

DeviceInfo gpu_info(int index) {
  vendor::Properties properties{};
  check(WEFT_GPU(GetDeviceProperties)(&properties, index), "inspecting the GPU");
  std::array<char, 32> address{};
  check(WEFT_GPU(DeviceGetPCIBusId)(address.data(), address.size(), index), "inspecting the GPU");
  DeviceInfo info;
  info.backend = vendor::backend;
  info.index = index;
  info.name = properties.name;
  info.pci_address = address.data();
  info.architecture = 10 * properties.major + properties.minor;
  info.multiprocessors = properties.multiProcessorCount;
  info.memory_bytes = properties.totalGlobalMem;
  vendor::describe(properties, info);
  return info;
}

std::vector<DeviceInfo> inspect_gpus() {
  int count = 0;
  const vendor::Result result = WEFT_GPU(GetDeviceCount)(&count);
  const bool absent = result == WEFT_GPU(ErrorNoDevice) || access(vendor::driver_file, F_OK) != 0;
  if (result != WEFT_GPU(Success) && absent) {
    std::ignore = WEFT_GPU(GetLastError)();
    return {};
  }
  check(result, "a GPU is present but does not start (WEFT_BACKEND=cpu does without it)");
  std::vector<DeviceInfo> infos;
  infos.reserve(count);
  for (int index = 0; index < count; ++index) infos.push_back(gpu_info(index));
  return infos;
}

}  // namespace

std::vector<DeviceInfo> gpu_infos() {
  // A process's GPUs never change, and reading all their properties is slow.
  static const std::vector<DeviceInfo> infos = inspect_gpus();
  return infos;
}

}  // namespace weft
