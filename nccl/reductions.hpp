#pragma once

#include <map>
#include <mutex>

#include "nccl/abi.hpp"
#include "weft/reduction.hpp"

namespace weft::nccl {

Type translate(DataType type);

/// NCCL's own reductions, and the premultiplied sums that were made on one communicator.
class Reductions {
 public:
  RedOp add(const void* scale, Type type, Residence residence);
  void remove(RedOp op);

  /// A copy, so `op` may be removed before the call's group ends.
  [[nodiscard]] Reduction find(RedOp op, Type type) const;

 private:
  mutable std::mutex mutex_;
  std::map<RedOp, Reduction::Scale> scales_;
};

}  // namespace weft::nccl
