// Compiles only if our declarations agree with NCCL's.

#include <nccl.h>

#include <array>
#include <cstddef>

#include "nccl/abi.hpp"

namespace weft::nccl {

namespace {

/// Whether NCCL's values are those of our enumeration, from its first to `last`.
template <class Theirs, std::size_t Count, class Ours>
constexpr bool count_up_to(Ours last, const std::array<Theirs, Count>& theirs) {
  for (std::size_t i = 0; i < Count; ++i) {
    if (static_cast<std::size_t>(theirs[i]) != i) return false;
  }
  return static_cast<std::size_t>(last) + 1 == Count && sizeof(Ours) == sizeof(Theirs);
}

static_assert(count_up_to(Result::in_progress,
                          std::array{ncclSuccess, ncclUnhandledCudaError, ncclSystemError,
                                     ncclInternalError, ncclInvalidArgument, ncclInvalidUsage,
                                     ncclRemoteError, ncclInProgress}));
static_assert(count_up_to(DataType::e5m2,
                          std::array{ncclInt8, ncclUint8, ncclInt32, ncclUint32, ncclInt64,
                                     ncclUint64, ncclFloat16, ncclFloat32, ncclFloat64,
                                     ncclBfloat16, ncclFloat8e4m3, ncclFloat8e5m2}));
static_assert(count_up_to(RedOp::first_created,
                          std::array{ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps}));
static_assert(count_up_to(Residence::host, std::array{ncclScalarDevice, ncclScalarHostImmediate}));

constexpr ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
static_assert(initial.magic == Config::stamp && initial.blocking == Config::unset);
static_assert(offsetof(ncclConfig_t, magic) == offsetof(Config, magic));
static_assert(offsetof(ncclConfig_t, blocking) == offsetof(Config, blocking));
static_assert(offsetof(ncclConfig_t, maxCTAs) == offsetof(Config, max_blocks));
static_assert(sizeof(ncclUniqueId) == sizeof(UniqueId));
static_assert(no_colour == NCCL_SPLIT_NOCOLOR && shrink_after_abort == NCCL_SHRINK_ABORT);

}  // namespace

}  // namespace weft::nccl
