#pragma once

#include <bit>
#include <span>
#include <vector>

#include "bench/bench.hpp"
#include "bench/kernels.hpp"

namespace bench {

/// The custom epilogue of examples/device, with data that only flips the signs of some rows, so
/// that its results are checked like any product's.
class Expert {
 public:
  enum Form {
    custom,
    built_in,  ///< The same vectors, as a row scale and a column bias.
    none,
  };

  /// `product` is this rank's part of the whole.
  Expert(const Context& context, const weft::Rect& product)
      : gates_(context.comm.allocate_local<float>(product.rows)),
        bias_(context.comm.allocate_local<float>(product.columns)),
        epilogue_(with_backend(context.comm, [&](auto on) {
          return expert_epilogue<on()>(gates_.data(), bias_.data(), context.comm);
        })) {
    std::vector<float> gates(product.rows);
    for (Index i = 0; i < product.rows; ++i) gates[i] = flips(product.row + i) ? -1 : 1;
    context.upload(gates.data(), gates_.data(), gates_.bytes());
    context.upload(std::vector<float>(product.columns).data(), bias_.data(), bias_.bytes());
  }

  void add_to(weft::Gemm& gemm, Form form) const {
    if (form == custom) gemm.epilogue = epilogue_;
    if (form != built_in) return;
    gemm.row_scale = gates_.vector();
    gemm.column_bias = bias_.vector();
  }

  /// `got` is this part of the result, dense and row-major, in 16-bit floats.
  static void undo(const weft::Rect& part, std::span<std::byte> got) {
    for (Index i = 0; i < part.shape().elements(); ++i) {
      if (flips(part.row + i / part.columns)) got[2 * i + 1] ^= std::byte{0x80};
    }
  }

 private:
  static bool flips(Index row) { return std::popcount(static_cast<std::uint64_t>(row)) % 2 == 1; }

  weft::Buffer<float> gates_;
  weft::Buffer<float> bias_;
  weft::CustomEpilogue epilogue_;
};

}  // namespace bench
