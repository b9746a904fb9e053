// The GPU back end of a build that has none.

#include "src/device.hpp"
#include "src/text.hpp"

namespace weft {

std::vector<DeviceInfo> gpu_infos() { return {}; }

int gpu_in_use() { return -1; }

int first_gpu_opened() { return -1; }

std::unique_ptr<Device> open_gpu(const DeviceInfo& /*info*/) {
  fail(ErrorCode::unsupported, "this build of Weft has no GPU back end");
}

}  // namespace weft
