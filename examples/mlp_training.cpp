// A sequence-parallel MLP, y = gelu(x W1ᵀ) W2ᵀ, forward and backward. A rank has a shard of the
// tokens and a shard of the inner width. The same code on one rank is the reference.

#include <cmath>
#include <numbers>

#include "layer_support.hpp"

namespace {

using namespace example;
using weft::Axis;

constexpr Index tokens = 777;
constexpr Index hidden = 256;
constexpr Index inner = 960;

struct Mlp {
  explicit Mlp(weft::Communicator& ranks) : comm(ranks) {}

  [[nodiscard]] Rect mine(Shape whole, Axis axis) const {
    return shard(whole, axis, comm.rank(), comm.size());
  }

  void forward() {
    weft::all_gather_gemm({.a = x.matrix(),
                           .b = w1.matrix().transposed(),
                           .out = h.matrix(),
                           .activation = weft::Activation::gelu},
                          Axis::rows, all_x.matrix(), comm);
    weft::gemm_reduce_scatter({.a = h.matrix(), .b = w2.matrix().transposed(), .out = y.matrix()},
                              comm);
  }

  /// Adds to the weights' gradients.
  void backward() {
    const Tensor<> all_dy(comm, all_x.part());
    const Tensor<> dh(comm, h.part());
    weft::all_gather_gemm({.a = dy.matrix(), .b = w2.matrix(), .out = dh.matrix()}, Axis::rows,
                          all_dy.matrix(), comm);
    weft::gemm({.a = all_dy.matrix().transposed(),
                .b = h.matrix(),
                .out = dw2.matrix(),
                .accumulate = true},
               comm);
    const Tensor<> dz = through_gelu(dh);
    weft::gemm_reduce_scatter({.a = dz.matrix(), .b = w1.matrix(), .out = dx.matrix()}, comm);
    weft::gemm({.a = dz.matrix().transposed(),
                .b = all_x.matrix(),
                .out = dw1.matrix(),
                .accumulate = true},
               comm);
    comm.synchronize();
  }

  /// Recomputes the activation's input. The rest is a framework's own kernel; here the host's.
  [[nodiscard]] Tensor<> through_gelu(const Tensor<>& gradient) const {
    const Tensor<> z(comm, h.part());
    weft::gemm({.a = all_x.matrix(), .b = w1.matrix().transposed(), .out = z.matrix()}, comm);
    return {comm, h.part(), [input = z.download(), outer = gradient.download()](Index i, Index j) {
              const float at = input(i, j) / std::numbers::sqrt2_v<float>;
              const float bell = std::numbers::inv_sqrtpi_v<float> * std::exp(-at * at);
              return outer(i, j) * ((1 + std::erf(at)) / 2 + at * bell);
            }};
  }

  weft::Communicator& comm;
  Tensor<> x{comm, mine({tokens, hidden}, Axis::rows), noise(1, 1)};
  Tensor<> w1{comm, mine({inner, hidden}, Axis::rows), noise(2, 0.2F)};
  Tensor<> w2{comm, mine({hidden, inner}, Axis::columns), noise(3, 0.1F)};
  Tensor<> all_x{comm, weft::all_of({tokens, hidden})};
  Tensor<> h{comm, mine({tokens, inner}, Axis::columns)};
  Tensor<> y{comm, x.part()};
  Tensor<> dy{comm, x.part(), noise(4, 1)};
  Tensor<> dx{comm, x.part()};
  Tensor<float> dw1{comm, w1.part(), noise(5, 20)};
  Tensor<float> dw2{comm, w2.part(), noise(6, 20)};
};

bool check(weft::Communicator& all, weft::Communicator& alone) {
  Mlp parallel(all);
  Mlp whole(alone);
  for (Mlp* mlp : {&parallel, &whole}) {
    mlp->forward();
    mlp->backward();
  }
  return std::min({parallel.y.agrees("y", whole.y), parallel.dx.agrees("x's gradient", whole.dx),
                   parallel.dw1.agrees("W1's gradient", whole.dw1),
                   parallel.dw2.agrees("W2's gradient", whole.dw2)});
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, check); }
