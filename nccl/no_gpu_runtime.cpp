#include "nccl/runtime.hpp"

namespace weft::nccl {

namespace {

[[noreturn]] void refuse() { throw Error(ErrorCode::unsupported, "Weft was built for no GPU"); }

}  // namespace

int current_gpu() { refuse(); }
void work_on_gpu(int /*index*/) { refuse(); }
void beside_capture(const std::function<void()>& /*action*/) { refuse(); }
void await_gpu(int /*index*/) { refuse(); }
Memory allocate_on_gpu(std::size_t /*bytes*/) { refuse(); }

}  // namespace weft::nccl
