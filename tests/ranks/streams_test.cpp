#include <functional>
#include <list>
#include <memory>
#include <tuple>

#include "tests/support/gemm_case.hpp"
#include "tests/support/messages.hpp"
#include "tests/support/test_matrix.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/uneven_case.hpp"
#include "tests/support/views.hpp"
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

/// Captures `calls`; the result replays them.
std::function<void()> capture(weft::Stream stream, const std::function<void()>& calls) {
  using weft::vendor::check;
  auto* const native = stream.as<weft::vendor::StreamHandle>();
  WEFT_GPU(Graph_t) graph = nullptr;
  WEFT_GPU(GraphExec_t) runnable = nullptr;
  check(WEFT_GPU(StreamBeginCapture)(native, WEFT_GPU(StreamCaptureModeGlobal)), "capture");
  calls();
  check(WEFT_GPU(StreamEndCapture)(native, &graph), "capture");
  check(WEFT_GPU(GraphInstantiateWithFlags)(&runnable, graph, 0), "instantiate");
  check(WEFT_GPU(GraphDestroy)(graph), "destroy");
  return [=, owner = std::shared_ptr<void>(runnable, WEFT_GPU(GraphExecDestroy))] {
    check(WEFT_GPU(GraphLaunch)(runnable, native), "replay");
  };
}

TEST(Streams, AGraphOfFirstCallsIsReplayedBetweenEagerCalls) {
  NEEDS_GPU();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const weft::OwnedStream stream = comm.create_stream();
  PlainCall reduce(comm, {.count = 70'001, .recv_home = Home::mixed});
  PlainCall gather(comm, {.collective = Plain::all_gather, .count = 3});
  PlainCall eager(comm, {.collective = Plain::all_to_all, .count = 9000});
  TestMatrix a(comm, {300, 8}, weft::Type::bf16);
  TestMatrix out(comm, {300, 300}, weft::Type::fp32, Home::heap);

  const auto launch = capture(stream, [&] {
    reduce.enqueue(stream);
    weft::gemm_all_reduce({.a = a.view(), .b = a.view().transposed(), .out = out.view()}, comm,
                          stream);
    gather.enqueue(stream);
  });

  for (int replay = 0; replay < 8; ++replay) {
    const auto value = [&](int owner, Index row) { return 1 + (replay + owner + row) % 7; };
    for (PlainCall* call : {&reduce, &gather, &eager}) call->refill();
    a.fill([&](Index row, Index) { return static_cast<double>(value(rank(), row)); });
    skew(replay);
    launch();
    eager.enqueue(stream);
    for (PlainCall* call : {&reduce, &gather, &eager}) EXPECT_TRUE(call->is_exact(stream));
    EXPECT_TRUE(out.holds([&](Index row, Index column) {
      Index sum = 0;
      for (int owner = 0; owner < ranks(); ++owner)
        sum += 8 * value(owner, row) * value(owner, column);
      return static_cast<double>(sum);
    }));
  }
}

TEST(Streams, AGraphOfEveryFusedOperationIsReplayed) {
  NEEDS_GPU();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const weft::OwnedStream stream = comm.create_stream();
  std::list<GemmCall> calls;
  for (const Fusion fusion : all_fusions) {
    for (const Index m : {5, 200}) {
      calls.emplace_back(
          comm, GemmCase{.fusion = fusion, .whole = {m, 136}, .k = 192, .home = Home::mixed});
    }
    // Over slow links this goes in bands, on two streams.
    const Index wide = is_supplied(fusion) ? 64 : 1024;
    calls.emplace_back(comm, GemmCase{.fusion = fusion, .whole = {1100, wide}, .k = 65536 / wide});
  }
  const auto launch = capture(stream, [&] {
    for (GemmCall& call : calls) call.enqueue(stream);
  });
  for (int replay = 0; replay < 3; ++replay) {
    for (GemmCall& call : calls) call.refill();
    skew(replay);
    launch();
    for (GemmCall& call : calls) EXPECT_TRUE(call.is_exact(stream));
  }
}

TEST(Streams, AGraphOfAUsersKernelAndEpilogueIsReplayed) {
  NEEDS_GPU();
  const weft::OwnedStream stream = world().create_stream();
  const auto words = world().allocate<int>(ranks() * world().teams() + 1);
  const auto mistakes = on_device<int>({0}, world());
  GemmCall product(world(),
                   {.fusion = Fusion::all_reduce, .whole = {70, 264}, .k = 96, .custom = true});
  const auto meet = [&](int seed) {
    launch(BarrierJob{weft::device::symmetric(words, world()), mistakes.data(), 2, seed}, world(),
           stream);
  };
  const auto replay = capture(stream, [&] {
    meet(0);
    product.enqueue(stream);
  });
  for (int i = 1; i < 6; ++i) {
    product.refill();
    skew(i);
    replay();
    meet(1000 * i);
    EXPECT_TRUE(product.is_exact(stream));
  }
  EXPECT_EQ(on_host(mistakes, world()).front(), 0);
}

TEST(Streams, AGraphOfOneCallReplaysNoOldState) {
  NEEDS_GPU();
  const weft::OwnedStream stream = world().create_stream();
  Chance chance(world(), 1);
  for (const Plain collective : all_plain) {
    for (const Index count : {5, 400'001}) {
      PlainCall call(world(), {.collective = collective,
                               .count = has_blocks(collective) ? count / ranks() + 1 : count,
                               .op = weft::Op::premultiplied_sum,
                               .send_home = chance.home(),
                               .recv_home = chance.home(),
                               .scale_on_device = true});
      PlainCall eager(world(), random_case(chance, 3000));
      const auto launch = capture(stream, [&] { call.enqueue(stream); });
      for (int replay = 0; replay < 4; ++replay) {
        for (PlainCall* each : {&call, &eager}) each->refill();
        skew(replay);
        launch();
        // Replays then meet both odd and even sequence numbers.
        if (replay != 1) eager.enqueue(stream);
        EXPECT_TRUE(call.is_exact(stream));
        EXPECT_TRUE(replay != 1 ? eager.is_exact(stream) : eager.is_untouched(stream));
      }
    }
  }
}

TEST(Streams, AGraphOfAGroupFollowsCountsThatChangeBetweenReplays) {
  NEEDS_GPU();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const weft::OwnedStream stream = comm.create_stream();
  UnevenCall dealt(comm, {.largest = 100'000, .on_device = true, .with_offsets = true});
  UnevenCall gathered(comm, {.gathers = true, .largest = 300, .on_device = true});
  PlainCall small(comm, {.count = 3});
  Messages grouped(comm, std::vector(300, Message{0, ranks() - 1, 5}));
  Messages eager(comm, ring(ranks(), 50'000));
  const auto launch = capture(stream, [&] {
    dealt.enqueue(stream);
    weft::group([&] {
      gathered.enqueue(stream);
      small.enqueue(stream);
      grouped.enqueue(stream);
    });
  });
  const auto for_each = [&](const auto& action) {
    std::apply([&](auto&... calls) { (action(calls), ...); },
               std::tie(dealt, gathered, small, grouped, eager));
  };
  for (int replay = 0; replay < 6; ++replay) {
    for_each([](auto& call) { call.refill(); });
    skew(replay);
    launch();
    eager.enqueue(stream);
    for_each([&](auto& call) { EXPECT_TRUE(call.is_exact(stream)); });
  }
}

#endif

}  // namespace
}  // namespace test
