#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "weft/communicator.hpp"
#include "weft/export.hpp"
#include "weft/matrix.hpp"
#include "weft/stream.hpp"

namespace weft {

enum class MainLoop {
  wgmma,     ///< Hopper's tensor cores, fed by TMA.
  portable,  ///< Any GPU, any strides.
  blas,      ///< The CPU.
};

/// Overrides for tests and experiments.
struct GemmTuning {
  std::optional<Shape> store_tile{};  ///< At most 128x256; the same on every rank.
  std::optional<MainLoop> main_loop{};
};

/// A rank's product, accumulated in fp32:
///   c[i][j] = row_scale[i] * column_scale[j] * (a b)[i][j] + row_bias[i] + column_bias[j].
/// The vectors are optional, and are indexed like this rank's `a` and `b`.
struct Gemm {
  ConstMatrix a{};  ///< M x K, fp16 or bf16.
  ConstMatrix b{};  ///< K x N, of a's type.
  Matrix out{};     ///< fp16, bf16 or fp32, like the vectors. It must not overlap an input.
  Vector row_scale{};
  Vector column_scale{};
  Vector row_bias{};
  Vector column_bias{};
  GemmTuning tuning{};
};

/// How a product is run. Only `main_loop` may differ between ranks.
struct GemmPlan {
  MainLoop main_loop = MainLoop::portable;
  Shape tile;        ///< What a team multiplies at a time.
  Shape store_tile;  ///< What it sends at a time.
  int teams = 0;
};

WEFT_API std::string_view to_string(MainLoop loop);
WEFT_API std::string to_string(const GemmPlan& plan);

/// out = c, on this rank alone.
WEFT_API GemmPlan gemm(const Gemm& gemm, Communicator& comm, Stream stream = {});

/// out = the sum of every rank's c. K may differ by rank. The biases are added once: rank 0's.
WEFT_API GemmPlan gemm_all_reduce(const Gemm& gemm, Communicator& comm, Stream stream = {});

/// out = every rank's c, joined along `axis`. Rank r's c is `shard(out.shape(), axis, r, size)`.
WEFT_API GemmPlan gemm_all_gather(const Gemm& gemm, Axis axis, Communicator& comm,
                                  Stream stream = {});

/// Of a whole matrix, each rank computes its shard along `other(split)` as c, and receives its
/// shard along `split` as out. With Axis::columns, an M x N c gives a (size M) x (N / size) out.
WEFT_API GemmPlan gemm_all_to_all(const Gemm& gemm, Axis split, Communicator& comm,
                                  Stream stream = {});

}  // namespace weft
