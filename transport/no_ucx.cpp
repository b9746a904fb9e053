#include "src/text.hpp"
#include "transport/fabric.hpp"

namespace weft {

std::unique_ptr<Fabric> open_fabric(int /*rank*/, const std::string& /*cards*/, Backend /*backend*/,
                                    bool /*with_gpu_memory*/, Ledger& /*ledger*/) {
  fail(ErrorCode::unsupported, "the ranks are on several hosts, but this Weft was built without ",
       "UCX; install it (libucx-dev) and configure with -DWEFT_UCX=ON");
}

bool reaches_gpu_memory(const std::string& /*cards*/, Backend /*backend*/) { return false; }

}  // namespace weft
