#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "weft/communicator.hpp"
#include "weft/epilogues.hpp"
#include "weft/export.hpp"
#include "weft/matrix.hpp"
#include "weft/stream.hpp"

namespace weft {

enum class MainLoop {
  wgmma,     ///< Hopper's tensor cores, fed by TMA.
  portable,  ///< Any GPU, any strides.
  blas,      ///< The CPU.
};

/// Overrides for tests and experiments. The first two may differ between ranks.
struct GemmTuning {
  std::optional<MainLoop> main_loop{};
  std::optional<int> split{};            ///< 1 to 8; less is taken if it does not fit.
  std::optional<Shape> store_tile{};     ///< At most 128x256, or 128x128 for SwiGLU.
  std::optional<int> packet_shots{};     ///< 0 to 2; 0 is taken if packets do not fit.
  std::optional<Index> staging_bytes{};  ///< Leaves a gathered A less room than there is.
};

/// A rank's product, accumulated in fp32:
///   c = activation(row_scale[i] * column_scale[j] * (a b)[i][j] + row_bias[i] + column_bias[j]).
/// The vectors are optional, and are indexed like the operands that this rank multiplies.
struct Gemm {
  ConstMatrix a{};  ///< M x K, fp16 or bf16.
  ConstMatrix b{};  ///< K x N, of a's type.
  Matrix out{};     ///< fp16, bf16 or fp32, like the vectors. It must not overlap an input.
  Vector row_scale{};
  Vector column_scale{};
  Vector row_bias{};
  Vector column_bias{};
  Activation activation = Activation::none;  ///< Not of a partial product.
  bool accumulate = false;                   ///< Adds the result to `out`, which must be fp32.
  GemmTuning tuning{};
  CustomEpilogue epilogue{};  ///< Has the last word on each element of c.
};

/// The columns of a QKV projection: all query heads, then all key heads, then all value heads.
struct Heads {
  Index query = 0;
  Index key_value = 0;  ///< The key heads, and as many value heads.
  Index size = 0;       ///< The columns of a head.
};

/// How a product is run.
struct GemmPlan {
  MainLoop main_loop = MainLoop::portable;
  Shape tile;        ///< What a team multiplies at a time.
  Shape store_tile;  ///< What it sends at a time.
  int teams = 0;
  int split = 1;         ///< The blocks among which a team divides K.
  Shape sharers{1, 1};   ///< Teams whose tiles form such a rectangle share their loads on Hopper.
  int packet_shots = 0;  ///< 0 if no packets are used.
  int launches = 1;      ///< More if a gathered A is too large for the staging memory.
};

WEFT_API std::string_view to_string(MainLoop loop);
WEFT_API std::string to_string(const GemmPlan& plan);

/// out = c, on this rank alone.
WEFT_API GemmPlan gemm(const Gemm& gemm, Communicator& comm, Stream stream = {});

/// out = the sum of every rank's c. K may differ by rank. The biases are added once: rank 0's.
WEFT_API GemmPlan gemm_all_reduce(const Gemm& gemm, Communicator& comm, Stream stream = {});

/// The same, and then the residual and the norm.
WEFT_API GemmPlan gemm_all_reduce(const Gemm& gemm, const RmsNorm& norm, Communicator& comm,
                                  Stream stream = {});

/// out = this rank's shard of the rows of that sum.
WEFT_API GemmPlan gemm_reduce_scatter(const Gemm& gemm, Communicator& comm, Stream stream = {});

/// out = every rank's c, joined along `axis`. Rank r's c is `shard(out.shape(), axis, r, size)`.
WEFT_API GemmPlan gemm_all_gather(const Gemm& gemm, Axis axis, Communicator& comm,
                                  Stream stream = {});

/// Of a whole matrix, each rank computes its shard along `other(split)` as c, and receives its
/// shard along `split` as out. With Axis::columns, an M x N c gives a (size M) x (N / size) out.
WEFT_API GemmPlan gemm_all_to_all(const Gemm& gemm, Axis split, Communicator& comm,
                                  Stream stream = {});

/// From a shard of the tokens to a share of the heads: out has all rows, and this rank's query
/// heads, key heads and value heads. If there are fewer key heads than ranks, ranks share them.
WEFT_API GemmPlan gemm_all_to_all(const Gemm& gemm, const Heads& heads, Communicator& comm,
                                  Stream stream = {});

// In the operations below, `gemm.a` is this rank's part of what is multiplied, and out = c. Each
// rank has its own `b`, of any width. Either all ranks ask for `gathered`, the multiplied A, or
// none.

/// A is every rank's `a`, joined along `axis`. `a` may be its part of `gathered`.
WEFT_API GemmPlan all_gather_gemm(const Gemm& gemm, Axis axis, Communicator& comm,
                                  Stream stream = {});
WEFT_API GemmPlan all_gather_gemm(const Gemm& gemm, Axis axis, const Matrix& gathered,
                                  Communicator& comm, Stream stream = {});

/// Of a whole matrix, `a` is this rank's shard along `other(split)`, and A its shard along `split`.
/// Axis::rows goes from a share of the heads back to a shard of the tokens.
WEFT_API GemmPlan all_to_all_gemm(const Gemm& gemm, Axis split, Communicator& comm,
                                  Stream stream = {});
WEFT_API GemmPlan all_to_all_gemm(const Gemm& gemm, Axis split, const Matrix& gathered,
                                  Communicator& comm, Stream stream = {});

}  // namespace weft
