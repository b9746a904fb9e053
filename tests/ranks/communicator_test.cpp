#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

#include "src/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/plain_case.hpp"
#include "tests/support/test_matrix.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;

int last() { return ranks() - 1; }
std::string last_rank() { return "rank " + std::to_string(last()) + " (pid "; }

void barrier_and_wait(weft::Communicator& comm) {
  weft::barrier(comm);
  comm.synchronize();
}

TEST(Communicator, ComesFromAnyMpiCommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, -rank(), &half);
  weft::Communicator comm = weft::from_mpi(half);
  MPI_Comm_free(&half);
  EXPECT_EQ(comm.size(), (ranks() + 1 - rank() % 2) / 2);
  EXPECT_EQ(comm.rank(), comm.size() - 1 - rank() / 2);
  EXPECT_EQ(comm.device().uuid, world().device().uuid);
  PlainCall call(comm, {.count = 3000, .send_home = Home::local, .recv_home = Home::local});
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
  EXPECT_TRUE(refuses("MPI_COMM_NULL", [] { weft::from_mpi(MPI_COMM_NULL); }));
}

TEST(Communicator, ComesFromAUniqueId) {
  weft::UniqueId id = rank() == last() ? weft::unique_id() : weft::UniqueId{};
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, last(), MPI_COMM_WORLD);
  weft::Communicator comm = weft::connect(id, last() - rank(), ranks());
  EXPECT_EQ(comm.rank(), last() - rank());
  PlainCall call(comm, {.count = 70'000, .recv_home = Home::mixed});
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

TEST(Communicator, KnowsWhetherAllRanksShareADevice) {
  const std::size_t mine = std::hash<std::string>{}(world().device().uuid);
  std::vector<std::size_t> all(ranks());
  MPI_Allgather(&mine, sizeof(mine), MPI_BYTE, all.data(), sizeof(mine), MPI_BYTE, MPI_COMM_WORLD);
  EXPECT_EQ(world().state().machine.one_device, std::ranges::count(all, mine) == ranks());
}

TEST(Communicator, OneRanksBadSettingFailsAllWithItsReason) {
  EXPECT_TRUE(fails(ErrorCode::invalid_argument,
                    {"on rank " + std::to_string(last()), "WEFT_TEAMS"},
                    [] { weft::from_mpi(MPI_COMM_WORLD, {.teams = rank() == last() ? 0 : 1}); }));
}

TEST(Communicator, TheRanksAgreeOnTheFewestTeams) {
  EXPECT_EQ(weft::from_mpi(MPI_COMM_WORLD, {.teams = 3 + rank()}).teams(), 3);
}

TEST(Failure, ALateRankIsNamedWithTheCall) {
  NEEDS_PEERS();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 300ms : 20s});
  TestMatrix a(comm, {64, 64}, weft::Type::bf16);
  TestMatrix out(comm, {64, 64}, weft::Type::bf16);
  // Across hosts, a rank waits for a few others at a time.
  const std::string late = on_one_host() ? "s for rank 1 (pid " : "s for rank ";
  if (rank() == 0) {
    EXPECT_TRUE(fails(ErrorCode::timeout, {"gemm_all_reduce(64x64 bf16)", late}, [&] {
      weft::gemm_all_reduce({.a = a.view(), .b = a.view(), .out = out.view()}, comm);
      comm.synchronize();
    }));
    EXPECT_TRUE(fails(ErrorCode::timeout, {late}, [&] { weft::barrier(comm); }));
  }
  barrier_and_wait(world());
}

TEST(Failure, ARankThatHasLeftIsNamed) {
  NEEDS_PEERS();
  for (const bool allocating : {false, true}) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
    if (rank() == last()) {
      const weft::Communicator leaving = std::move(comm);
    } else {
      EXPECT_TRUE(fails(ErrorCode::peer_lost, {last_rank()}, [&] {
        allocating ? static_cast<void>(comm.allocate<int>(1)) : barrier_and_wait(comm);
      }));
    }
    barrier_and_wait(world());
  }
}

TEST(Failure, CallsThatDisagreeFailOnAllRanks) {
  NEEDS_PEERS();
  const auto buffer = world().allocate_local<float>(1 << 20);
  for (int difference = 0; difference < 3; ++difference) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
    const auto differs = [&](int which) { return rank() == last() && difference == which; };
    EXPECT_TRUE(fails(ErrorCode::mismatch, {"all_reduce(", "another call"}, [&] {
      weft::all_reduce(buffer.data(), buffer.data(), differs(0) ? 7 : 8,
                       differs(1) ? weft::Type::int32 : weft::Type::fp32,
                       differs(2) ? weft::Op::max : weft::Op::sum, comm);
      comm.synchronize();
    }));
  }
}

TEST(Failure, AbortFromAnotherThreadEndsAWait) {
  NEEDS_PEERS();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  if (rank() == 0) {
    const std::jthread aborter([&] {
      std::this_thread::sleep_for(100ms);
      comm.abort();
    });
    EXPECT_TRUE(fails(ErrorCode::aborted, {"aborted"}, [&] { barrier_and_wait(comm); }));
  }
  barrier_and_wait(world());
}

TEST(Failure, AFailedOperationHoldsItsStreamUntilTheErrorIsSeen) {
  NEEDS_GPU();
  NEEDS_PEERS();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 300ms : 20s});
  const weft::OwnedStream held = comm.create_stream();
  Guarded source(world(), 4, Home::local);
  const Guarded target(world(), 4, Home::local);
  source.set(0, 123);
  source.upload();
  if (rank() == 0) {
    weft::barrier(comm, held);
    weft::copy(source.data(), target.data(), 4, comm, held);
    std::this_thread::sleep_for(800ms);
    EXPECT_TRUE(target.matches());
    EXPECT_TRUE(fails(ErrorCode::timeout, {"barrier()"}, [&] { comm.synchronize(held); }));
  }
  barrier_and_wait(world());
}

}  // namespace
}  // namespace test
