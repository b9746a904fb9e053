#include "nccl/reductions.hpp"

#include <array>
#include <atomic>
#include <climits>
#include <cstring>

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/handles.hpp"

namespace weft::nccl {

namespace {

constexpr const char* unknown_op = "op was not made on this communicator, or has been destroyed";

/// Counted for the whole process, so that one communicator does not accept another's.
RedOp next_op() {
  constexpr auto first = static_cast<unsigned>(RedOp::first_created);
  static std::atomic<unsigned> made = 0;
  return static_cast<RedOp>(first + made++ % (INT_MAX - first));
}

}  // namespace

Type translate(DataType type) {
  using enum Type;
  constexpr std::array types{int8, uint8, int32, uint32, int64, uint64,
                             fp16, fp32,  fp64,  bf16,   e4m3,  e5m2};
  const auto index = static_cast<std::size_t>(type);
  require(index < types.size(), "datatype is not an ncclDataType_t");
  return types.at(index);
}

RedOp Reductions::add(const void* scale, Type type, Residence residence) {
  require(scale != nullptr, "scalar is null");
  Reduction::Scale factor{Reduction::Scale::on_device, type, 0, scale};
  if (residence != Residence::device) {
    require(residence == Residence::host, "residence is not an ncclScalarResidence_t");
    factor = {Reduction::Scale::in_bits, type};
    std::memcpy(&factor.bits, scale, size_of(type));
  }
  const std::scoped_lock lock(mutex_);
  while (true) {
    if (const RedOp op = next_op(); scales_.emplace(op, factor).second) return op;
  }
}

void Reductions::remove(RedOp op) {
  const std::scoped_lock lock(mutex_);
  require(scales_.erase(op) == 1, unknown_op);
}

Reduction Reductions::find(RedOp op, Type type) const {
  constexpr std::array built_in{Op::sum, Op::product, Op::max, Op::min, Op::average};
  if (const auto index = static_cast<std::size_t>(op); index < built_in.size()) {
    return built_in.at(index);
  }
  const std::scoped_lock lock(mutex_);
  const auto found = scales_.find(op);
  require(found != scales_.end(), unknown_op);
  require(found->second.type == type, "op was made for another datatype");
  return found->second;
}

Result ncclRedOpCreatePreMulSum(RedOp* made, const void* scale, DataType type, Residence residence,
                                Comm* handle) {
  return guarded(__func__, [&] {
    RedOp& op = output(made);
    op = find(handle)->reductions.add(scale, translate(type), residence);
  });
}

Result ncclRedOpDestroy(RedOp op, Comm* handle) {
  return guarded(__func__, [&] { find(handle)->reductions.remove(op); });
}

}  // namespace weft::nccl
