// The MLP half of a tensor-parallel decode step, in two kernels, replayed as a graph on a GPU. The
// same code on one rank is the reference.

#include <chrono>
#include <memory>

#include "layer_support.hpp"

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
#include "weft/device/vendor.hpp"
#endif

namespace {

using namespace example;
using weft::Axis;

constexpr Index tokens = 8;
constexpr Index hidden = 1024;
constexpr Index inner = 3584;
constexpr int steps = 3;

class Decoder {
 public:
  explicit Decoder(weft::Communicator& comm) : comm_(comm) {}

  /// Leaves in `x` what the next layer takes: the new residual, normalised.
  void step() const {
    weft::gemm({.a = x.matrix(),
                .b = gate_and_up_.matrix().transposed(),
                .out = h_.matrix(),
                .activation = weft::Activation::swiglu},
               comm_, stream_);
    weft::gemm_all_reduce(
        {.a = h_.matrix(), .b = down_.matrix().transposed(), .out = x.matrix()},
        {.residual = residual.matrix(), .sum = residual.matrix(), .weight = norm_.vector()}, comm_,
        stream_);
  }

  /// The CPU has no graphs, and takes the step itself.
  [[nodiscard]] std::function<void()> captured() const {
#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
    if (comm_.device().backend != weft::Backend::cpu) {
      using weft::vendor::check;
      auto* const native = weft::Stream(stream_).as<weft::vendor::StreamHandle>();
      WEFT_GPU(Graph_t) graph = nullptr;
      WEFT_GPU(GraphExec_t) runnable = nullptr;
      check(WEFT_GPU(StreamBeginCapture)(native, WEFT_GPU(StreamCaptureModeGlobal)), "capture");
      step();
      check(WEFT_GPU(StreamEndCapture)(native, &graph), "capture");
      check(WEFT_GPU(GraphInstantiateWithFlags)(&runnable, graph, 0), "building a graph");
      check(WEFT_GPU(GraphDestroy)(graph), "building a graph");
      return [=, owner = std::shared_ptr<void>(runnable, WEFT_GPU(GraphExecDestroy))] {
        check(WEFT_GPU(GraphLaunch)(runnable, native), "replay");
      };
    }
#endif
    return [this] { step(); };
  }

  void synchronize() const { comm_.synchronize(stream_); }

 private:
  /// A rank's weight has its gates, and then its part of the up projection.
  [[nodiscard]] Elements gates_then_ups() const {
    return [own = h_.part(), gate = noise(3, 0.1F), up = noise(4, 0.1F)](Index row, Index column) {
      return (row < own.columns ? gate : up)(own.column + row % own.columns, column);
    };
  }

  weft::Communicator& comm_;
  weft::OwnedStream stream_ = comm_.create_stream();
  Tensor<> h_{comm_, shard({tokens, inner}, Axis::columns, comm_.rank(), comm_.size())};
  Tensor<> gate_and_up_{comm_, weft::all_of({2 * h_.part().columns, hidden}), gates_then_ups()};
  Tensor<> down_{comm_, {0, h_.part().column, hidden, h_.part().columns}, noise(5, 0.01F)};
  Tensor<> norm_{comm_, weft::all_of({1, hidden}), noise(6, 1)};

 public:
  Tensor<> x{comm_, weft::all_of({tokens, hidden}), noise(1, 1)};
  Tensor<> residual{comm_, x.part(), noise(2, 1)};
};

bool check(weft::Communicator& all, weft::Communicator& alone) {
  const Decoder whole(alone);
  for (int i = 0; i < steps; ++i) whole.step();
  whole.synchronize();

  const Decoder parallel(all);
  const std::function<void()> replay = parallel.captured();
  for (int i = 0; i < steps; ++i) replay();
  parallel.synchronize();
  const bool right = std::min(
      {parallel.x.agrees("x", whole.x), parallel.residual.agrees("residual", whole.residual)});

  constexpr int timed = 100;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < timed; ++i) replay();
  parallel.synchronize();
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  if (all.rank() == 0) std::printf("a step takes %.1f us\n", taken.count() / timed);
  return right;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, check); }
