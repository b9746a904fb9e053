#pragma once

#include <cstddef>
#include <limits>

#include "weft/connect.hpp"

// The values and layouts that callers of NCCL 2.28.9 are compiled with.

namespace weft::nccl {

inline constexpr int version_code = 22809;

enum class Result {
  success,
  gpu_error,
  system_error,
  internal_error,
  invalid_argument,
  invalid_usage,
  remote_error,
  in_progress,
};

enum class DataType {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  fp16,
  fp32,
  fp64,
  bf16,
  e4m3,
  e5m2,
};

/// Values from `first_created` on stand for premultiplied sums.
enum class RedOp { sum, product, max, min, average, first_created };

enum class Residence { device, host };

inline constexpr int no_colour = -1;
inline constexpr int shrink_after_abort = 1;

/// The start of a configuration. The members that follow tune NCCL's own algorithms.
struct Config {
  static constexpr unsigned stamp = 0xcafebeef;
  static constexpr int unset = std::numeric_limits<int>::min();

  std::size_t size = sizeof(Config);  ///< Older callers have fewer members.
  unsigned magic = stamp;
  unsigned version = version_code;
  int blocking = unset;
  int cluster_blocks = unset;
  int min_blocks = unset;
  int max_blocks = unset;
};

/// Evenly spaced ranks, of which the caller is number `rank`.
struct Team {
  int size;
  int rank;
  int stride;
};

/// Callers hold only pointers to these.
class Comm;
struct Window;

/// HIP's streams are pointers too, and weft::Stream keeps either.
using StreamHandle = CUstream_st*;

}  // namespace weft::nccl
