#include <list>

#include "tests/support/plain_case.hpp"
#include "tests/support/test_matrix.hpp"
#include "tests/support/world.hpp"

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
#include "weft/device/vendor.hpp"
#endif

namespace test {
namespace {

TEST(Streams, CallsOnTwoStreamsAreSerialised) {
  const std::array streams{world().create_stream(), world().create_stream()};
  std::list<PlainCall> calls;
  for (int i = 0; i < 40; ++i) {
    calls.emplace_back(world(),
                       PlainCase{.count = i % 2 == 0 ? 90'000 : 5, .recv_home = Home::mixed});
  }
  int turn = 0;
  for (PlainCall& call : calls) {
    skew(turn / 3);
    call.enqueue(streams.at(turn++ % 2));
  }
  for (PlainCall& call : calls) EXPECT_TRUE(call.is_exact(streams.at(turn++ % 2)));
}

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)

TEST(Streams, AGraphOfFirstCallsIsReplayedBetweenEagerCalls) {
  NEEDS_GPU();
  using weft::vendor::check;
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const weft::OwnedStream stream = comm.create_stream();
  const auto native = weft::Stream(stream).as<weft::vendor::StreamHandle>();
  PlainCall reduce(comm, {.count = 70'001, .recv_home = Home::mixed});
  PlainCall gather(comm, {.collective = Plain::all_gather, .count = 3});
  PlainCall eager(comm, {.collective = Plain::all_to_all, .count = 9000});
  TestMatrix a(comm, {300, 8}, weft::Type::bf16);
  TestMatrix out(comm, {300, 300}, weft::Type::fp32, Home::heap);

  WEFT_GPU(Graph_t) graph = nullptr;
  WEFT_GPU(GraphExec_t) runnable = nullptr;
  check(WEFT_GPU(StreamBeginCapture)(native, WEFT_GPU(StreamCaptureModeGlobal)), "capture");
  reduce.enqueue(stream);
  weft::gemm_all_reduce({.a = a.view(), .b = a.view().transposed(), .out = out.view()}, comm,
                        stream);
  gather.enqueue(stream);
  check(WEFT_GPU(StreamEndCapture)(native, &graph), "capture");
  check(WEFT_GPU(GraphInstantiateWithFlags)(&runnable, graph, 0), "instantiate");

  for (int replay = 0; replay < 8; ++replay) {
    const auto value = [&](int owner, Index row) { return 1 + (replay + owner + row) % 7; };
    for (PlainCall* call : {&reduce, &gather, &eager}) call->refill();
    a.fill([&](Index row, Index) { return static_cast<double>(value(rank(), row)); });
    skew(replay);
    check(WEFT_GPU(GraphLaunch)(runnable, native), "replay");
    eager.enqueue(stream);
    for (PlainCall* call : {&reduce, &gather, &eager}) EXPECT_TRUE(call->is_exact(stream));
    EXPECT_TRUE(out.holds([&](Index row, Index column) {
      Index sum = 0;
      for (int owner = 0; owner < ranks(); ++owner)
        sum += 8 * value(owner, row) * value(owner, column);
      return static_cast<double>(sum);
    }));
  }
  check(WEFT_GPU(GraphExecDestroy)(runnable), "destroy");
  check(WEFT_GPU(GraphDestroy)(graph), "destroy");
}

#endif

}  // namespace
}  // namespace test
