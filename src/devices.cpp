#include "weft/devices.hpp"

#include "src/device.hpp"
#include "src/settings.hpp"
#include "src/text.hpp"

namespace weft {

std::vector<DeviceInfo> devices(const Options& options) {
  const std::optional<Backend> wanted = read_settings(options).options.backend;
  if (wanted == Backend::cpu) return {cpu_info()};
  std::vector<DeviceInfo> gpus = gpu_infos();
  if (!wanted) return gpus.empty() ? std::vector{cpu_info()} : gpus;
  if (gpus.empty() || gpus[0].backend != wanted) {
    fail(ErrorCode::unsupported, "backend (WEFT_BACKEND) is ", to_string(*wanted),
         ", but there is no such GPU here, or Weft was built without -DWEFT_GPU=",
         to_string(*wanted));
  }
  return gpus;
}

}  // namespace weft
