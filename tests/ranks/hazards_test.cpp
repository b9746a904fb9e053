// Ways in which runtimes like this one are known to break, when other work is going on.

#include <future>
#include <list>
#include <semaphore>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/leftovers.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;

/// Fewer where each turn is costly.
int turns(int most) { return ranks() <= 3 && on_one_host() && !through_host() ? most : most / 20; }

TEST(Hazards, NoFirstSignalAfterAnAllocationIsLost) {
  weft::Communicator& comm = two_teams();
  const auto keeps_the_segment = comm.allocate<int>(1);
  for (int turn = 0; turn < turns(1000); ++turn) {
    // Now and then it is in a segment that has only just been mapped.
    const auto buffer = comm.allocate<int>(turn % 100 == 0 ? 9 << 20 : 30'000);
    const std::span memory = all_of(buffer).last(turn % 10 == 0 ? 30'000 : 2);
    ASSERT_TRUE(Summation(comm, memory, turn).enqueue().is_exact());
  }
}

TEST(Hazards, FusedCallsOfVeryDifferentSizesAndTheSmallestTilesFollowEachOther) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  std::list<GemmCall> calls;
  for (const Fusion fusion : {Fusion::all_reduce, Fusion::reduce_scatter, Fusion::a_gather_rows}) {
    for (const Index m : {4096, 64, 4096}) {
      calls.emplace_back(comm, GemmCase{.fusion = fusion, .whole = {m, 40}, .k = 16});
    }
  }
  for (const Fusion fusion : {Fusion::all_reduce, Fusion::gather_rows}) {
    calls.emplace_back(comm, GemmCase{.fusion = fusion,
                                      .whole = {4200, 264},
                                      .k = 8,
                                      .tuning = {.store_tile = weft::Shape{8, 16}}});
  }
  for (GemmCall& call : calls) {
    skew(next_call());
    call.enqueue();
  }
  for (GemmCall& call : calls) EXPECT_TRUE(call.is_exact());
}

TEST(Hazards, TwoThreadsTakeTurnsOnOneCommunicator) {
  std::list<PlainCall> calls;
  for (int i = 0; i < 40; ++i) calls.emplace_back(world(), PlainCase{.count = 3 + i});
  const std::array streams{world().create_stream(), world().create_stream()};
  std::array<std::binary_semaphore, 2> may_go{std::binary_semaphore(1), std::binary_semaphore(0)};
  on_threads(2, [&](int thread) {
    for (int i = thread; i < std::ssize(calls); i += 2) {
      may_go.at(thread).acquire();
      skew(i);
      std::next(calls.begin(), i)->enqueue(streams.at(thread));
      may_go.at(1 - thread).release();
    }
  });
  world().flush();
  for (PlainCall& call : calls) EXPECT_TRUE(call.is_exact());
}

TEST(Hazards, TwoCommunicatorsInOppositeOrdersFinishOrFail) {
  NEEDS_PEERS();
  const weft::Options options{.timeout = on_gpu() ? 3s : 500ms, .teams = 2};
  std::array comms{weft::from_mpi(MPI_COMM_WORLD, options),
                   weft::from_mpi(MPI_COMM_WORLD, options)};
  const std::array streams{comms[0].create_stream(), comms[1].create_stream()};
  const auto memory = world().allocate_local<int>(40);
  std::array sums{Summation(comms[0], all_of(memory).first(20), 0, streams[0]),
                  Summation(comms[1], all_of(memory).last(20), 1, streams[1])};
  MPI_Barrier(MPI_COMM_WORLD);
  try {
    for (const int i : {rank() % 2, 1 - rank() % 2}) sums.at(i).enqueue();
    for (const Summation& sum : sums) EXPECT_TRUE(sum.is_exact());
    // A call on the CPU returns only when it has finished.
    EXPECT_TRUE(on_gpu());
  } catch (const weft::Error& error) {
    EXPECT_TRUE(error.code() == ErrorCode::timeout || error.code() == ErrorCode::peer_lost);
  }
  for (const weft::Communicator& comm : comms) comm.abort();
}

TEST(Hazards, AFusedOperationRunsOnATenthOfTheDeviceAndBesideALongKernel) {
  NEEDS_GPU();
  const int tenth = std::max(2, world().device().multiprocessors / 10 / ranks());
  weft::Communicator narrow = weft::from_mpi(MPI_COMM_WORLD, {.teams = tenth});
  weft::Communicator alone = weft::from_mpi(MPI_COMM_SELF);
  const std::array streams{alone.create_stream(), alone.create_stream()};
  constexpr Index side = 4096;
  const auto memory = alone.allocate_local<weft::bf16>(2 * side * side);
  const weft::Matrix both = memory.matrix(2 * side, side);
  const weft::Matrix operand = both.part({0, 0, side, side});
  const weft::Gemm ballast{.a = operand, .b = operand, .out = both.part({side, 0, side, side})};
  for (weft::Communicator* comm : {&narrow, &world()}) {
    for (const Fusion fusion : all_fusions) {
      GemmCall call(*comm, {.fusion = fusion, .whole = {768, 776}, .k = 72});
      const bool is_busy = rank() == next_call() % ranks();
      for (int i = 0; is_busy && i < 20; ++i) weft::gemm(ballast, alone, streams[0]);
      call.enqueue(streams[1]);
      EXPECT_TRUE(call.is_exact(streams[1]));
    }
  }
}

// Run it with CUDA_LAUNCH_BLOCKING=1 too.
TEST(Hazards, NothingThatWaitsForTheWholeDeviceHangsWhileAPeerIsLate) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  PlainCall plain(comm, {.count = 70'000});
  GemmCall fused(comm, {.fusion = Fusion::all_reduce, .whole = {70, 90}, .k = 16});
  auto spare = comm.allocate_local<int>(1 << 20);
  if (rank() == 0) std::this_thread::sleep_for(100ms);
  plain.enqueue();
  fused.enqueue();
  spare = {};
  EXPECT_TRUE(plain.is_exact());
  EXPECT_TRUE(fused.is_exact());
}

TEST(Hazards, RanksWhoseSettingsDifferStillMakeTheSamePlans) {
  weft::Options options{
      .heap_limit = (100 + rank()) << 20, .teams = 2 + rank(), .proxies = 1 + rank() % 2};
  if (rank() == 1) options.transport = weft::Transport::host;
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, options);
  expect_sums(comm, 0);
  expect_exact(comm, GemmCase{.fusion = Fusion::reduce_scatter, .whole = {300, 264}, .k = 24});
}

TEST(Hazards, CommunicatorsThatComeAndGoOrFailLeaveNothing) {
  const auto cycle = [](int turn) {
    if (turn % 10 == 5) {
      EXPECT_TRUE(refuses("teams", [] { weft::from_mpi(MPI_COMM_WORLD, {.teams = rank()}); }));
    }
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 1});
    const auto buffer = comm.allocate<int>(10);
    if (turn % 10 != 0 || ranks() == 1) {
      EXPECT_TRUE(Summation(comm, all_of(buffer), turn).enqueue().is_exact());
      return;
    }
    EXPECT_TRUE(fails(ErrorCode::mismatch, {}, [&] {
      weft::all_reduce(buffer.data(), buffer.data(), rank() == 0 ? 1 : 2, weft::Op::sum, comm);
      weft::barrier(comm);
      comm.synchronize();
    }));
  };
  cycle(0);
  const Leftovers leftovers;
  for (int turn = 1; turn <= turns(200); ++turn) cycle(turn);
  EXPECT_TRUE(leftovers.none());
  EXPECT_TRUE(leftovers.no_memory());
}

}  // namespace
}  // namespace test
