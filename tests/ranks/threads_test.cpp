#include <list>

#include "tests/support/errors.hpp"
#include "tests/support/leftovers.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;

/// Each needs a hardware queue of its own, and a client of MPS may have few.
int threads() { return on_gpu() ? 2 : 3; }

void exercise(weft::Communicator& comm) {
  const weft::OwnedStream stream = comm.create_stream();
  expect_sums(comm, 0, stream);
  const auto own = comm.allocate_local<int>(200'000);
  const weft::Registration registration = comm.register_memory(own.data(), own.bytes());
  EXPECT_EQ(registration.zero_copy(),
            comm.device().backend != weft::Backend::hip && !through_host());
  EXPECT_TRUE(Summation(comm, all_of(own), 9, stream).enqueue().is_exact());
  if (auto half = comm.split(comm.rank() % 2, 0)) expect_sums(*half, comm.rank() % 2, stream);
}

TEST(Threads, EachIsARank) {
  std::vector<weft::Communicator> comms = weft::connect_all(threads());
  on_threads(threads(), [&](int rank) {
    EXPECT_EQ(comms.at(rank).rank(), rank);
    exercise(comms[rank]);
  });
  EXPECT_TRUE(refuses("ranks is 0", [] { weft::connect_all(0); }));
  EXPECT_TRUE(refuses("WEFT_TEAMS", [] { weft::connect_all(2, {.teams = 0}); }));
}

TEST(Threads, TwoInEachOfTwoProcesses) {
  NEEDS_PEERS();
  weft::UniqueId id = rank() == ranks() - 1 ? weft::unique_id() : weft::UniqueId{};
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, ranks() - 1, MPI_COMM_WORLD);
  on_threads(rank() < 2 ? 2 : 0, [&](int thread) {
    weft::Communicator comm = weft::connect(id, 2 * rank() + thread, 4);
    exercise(comm);
  });
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Threads, ShareMemoryDirectlyAndKeepItAlive) {
  std::vector<weft::Communicator> comms =
      weft::connect_all(2, {.transport = weft::Transport::automatic});
  std::array<weft::Buffer<int>, 2> buffers;
  on_threads(2, [&](int rank) { buffers.at(rank) = comms[rank].allocate<int>(1); });
  int* other = comms[0].peer_pointer(buffers[0].data(), 1);
  EXPECT_EQ(other, buffers[1].data());
  buffers[1] = {};
  comms.pop_back();
  std::array numbers{42, 0};
  weft::copy(numbers.data(), other, 1, comms[0]);
  weft::copy(other, &numbers[1], 1, comms[0]);
  comms[0].synchronize();
  EXPECT_EQ(numbers[1], 42);
}

TEST(Threads, ALateRankMayAllocateAndFreeWhileItsSiblingWaits) {
  std::vector<weft::Communicator> comms = weft::connect_all(2);
  std::vector<weft::Communicator> spare = weft::connect_all(2);
  on_threads(2, [&](int rank) {
    weft::Communicator& comm = comms[rank];
    const weft::OwnedStream stream = comm.create_stream();
    const auto buffer = comm.allocate<int>(1000);
    Summation sum(comm, all_of(buffer), 0, stream);
    if (rank == 1) {
      std::this_thread::sleep_for(100ms);
      std::ignore = comm.allocate_local<int>(1 << 20);
      spare.clear();
    }
    EXPECT_TRUE(sum.enqueue().is_exact());
  });
}

TEST(Threads, LeaveNoDescriptorOrThread) {
  weft::connect_all(2);
  const Leftovers leftovers;
  for (int i = 0; i < 5; ++i) weft::connect_all(2);
  EXPECT_TRUE(leftovers.none());
}

TEST(Threads, OneDrivesAllRanksAndDestroysThemInTurn) {
  NEEDS_GPU();
  std::vector<weft::Communicator> comms = weft::connect_all(threads());
  std::vector<weft::OwnedStream> streams;
  std::vector<weft::Buffer<int>> buffers;
  std::list<Summation> sums;
  for (weft::Communicator& comm : comms) {
    sums.emplace_back(comm, all_of(buffers.emplace_back(comm.allocate_local<int>(500'000))), 0,
                      streams.emplace_back(comm.create_stream()));
  }
  for (Summation& sum : sums) sum.enqueue();
  for (const Summation& sum : sums) EXPECT_TRUE(sum.is_exact());
  for (Summation& sum : sums) sum.enqueue();
  while (comms.size() > 1) comms.pop_back();
  EXPECT_TRUE(sums.front().is_exact());
}

TEST(Threads, TwoRanksOnOneStreamAreAQuickError) {
  NEEDS_GPU();
  std::vector<weft::Communicator> comms = weft::connect_all(2, {.device = world().device().index});
  weft::barrier(comms[0]);
  EXPECT_TRUE(fails(ErrorCode::unsupported, {"rank 0", "same stream", "create_stream"},
                    [&] { weft::barrier(comms[1]); }));
  EXPECT_TRUE(fails(ErrorCode::peer_lost, {"rank 1"}, [&] { comms[0].synchronize(); }));
}

TEST(Threads, AnExceptionBetweenTwoRanksLaunchesUnwindsAtOnce) {
  NEEDS_GPU();
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(refuses("null", [] {
    std::vector<weft::Communicator> comms = weft::connect_all(2, {.timeout = 60s});
    weft::barrier(comms[0]);
    weft::copy<int>(nullptr, nullptr, 1, comms[1]);
  }));
  EXPECT_LT(std::chrono::steady_clock::now() - start, 30s);
}

}  // namespace
}  // namespace test
