// Failures are named, with what each rank is doing, and can be survived.

#include <unistd.h>

#include <csignal>
#include <future>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Call = std::function<void(weft::Communicator&)>;
using weft::ErrorCode;

int last() { return ranks() - 1; }

pid_t pid_of(int rank) {
  pid_t pid = getpid();
  MPI_Bcast(&pid, sizeof(pid), MPI_BYTE, rank, MPI_COMM_WORLD);
  return pid;
}

/// Collective.
std::string name_of(int rank) {
  return "rank " + std::to_string(rank) + " (pid " + std::to_string(pid_of(rank)) + " on ";
}

class Failures : public testing::Test {
 protected:
  void SetUp() override { NEEDS_PEERS(); }
  void TearDown() override { meet(); }

  /// Unlike MPI's barrier, this leaves the cores to the ranks that are busy.
  static void meet() {
    weft::barrier(world());
    world().synchronize();
  }

  [[nodiscard]] Call sum(std::size_t count) const {
    return [count, data = data_.data()](weft::Communicator& comm) {
      weft::all_reduce(data, data, count, weft::Op::sum, comm);
    };
  }
  [[nodiscard]] Call product(Index rows) const {
    const auto operand = operand_.matrix(64, 64);
    const weft::Gemm gemm{
        .a = operand.part({0, 0, rows, 64}), .b = operand, .out = data_.matrix(rows, 64)};
    return [=](weft::Communicator& comm) { weft::gemm_all_reduce(gemm, comm); };
  }
  [[nodiscard]] Call receive_from(int peer) const {
    return
        [peer, data = data_.data()](weft::Communicator& comm) { weft::recv(data, 5, peer, comm); };
  }

  /// The last rank makes the odd call.
  static void expect_mismatch(const Call& odd, const Call& usual,
                              std::initializer_list<std::string_view> phrases) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = 20s});
    meet();
    const auto start = Clock::now();
    EXPECT_TRUE(fails(ErrorCode::mismatch, phrases, [&] {
      (rank() == last() ? odd : usual)(comm);
      comm.synchronize();
      // Across hosts, a rank that has heard only from its like learns of it in its next call.
      weft::barrier(comm);
      comm.synchronize();
    }));
    EXPECT_LT(Clock::now() - start, 1s);
    meet();
  }

  weft::Buffer<float> data_ = world().allocate_local<float>(64UL * 64);
  weft::Buffer<weft::bf16> operand_ = world().allocate_local<weft::bf16>(64UL * 64);
};

TEST_F(Failures, CallsThatDisagreeAreShownSideBySideWithinASecond) {
  expect_mismatch(sum(7), sum(8), {"all_reduce(7 fp32, sum)", "all_reduce(8 fp32, sum)"});
  expect_mismatch(product(8), product(9), {"gemm_all_reduce(8x64 ", "gemm_all_reduce(9x64 "});
  expect_mismatch(product(8), sum(8), {"gemm_all_reduce(8x64 ", "all_reduce(8 fp32, sum)"});
}

TEST_F(Failures, SoAreCallsThatNeverSeeEachOther) {
  expect_mismatch(receive_from(0), sum(8), {"in send/recv(5 fp32)", "in all_reduce(8 fp32, sum)"});
  expect_mismatch(product(8), receive_from(last()),
                  {"in send/recv(5 fp32)", "in gemm_all_reduce("});
  const Call from_the_next = receive_from((rank() + 1) % ranks());
  expect_mismatch(from_the_next, from_the_next, {"in send/recv(5 fp32)"});
  const Call allocate = [](weft::Communicator& comm) { std::ignore = comm.allocate<int>(3); };
  expect_mismatch(allocate, sum(8), {"in allocate(count = 3)", "in all_reduce(8 fp32, sum)"});
}

TEST_F(Failures, RanksThatWaitInDifferentCallsForASlowOneDoNotDisagree) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  if (rank() == 0) {
    std::this_thread::sleep_for(600ms);
    weft::send(data_.data(), 5, 1, comm);
  }
  if (rank() == 1) receive_from(0)(comm);
  weft::barrier(comm);
  expect_sums(comm, 0);
}

TEST_F(Failures, ALateRankIsNamedInTheWarningAndAtTheTimeoutWithEachRanksCall) {
  const std::string late = name_of(last());
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 1s : 20s});
  sum(3)(comm);
  comm.synchronize();
  meet();
  if (rank() != last()) {
    testing::internal::CaptureStderr();
    const auto phrases = {"s for " + late, std::string("last called all_reduce(3 fp32, sum)"),
                          std::string("in gemm_all_reduce(9x64 ")};
    for (const std::string& phrase : phrases) {
      EXPECT_TRUE(fails(rank() == 0 ? ErrorCode::timeout : ErrorCode::peer_lost, {phrase}, [&] {
        product(9)(comm);
        comm.synchronize();
      }));
    }
    const std::string warning = testing::internal::GetCapturedStderr();
    for (const std::string& phrase : phrases) {
      EXPECT_TRUE(rank() != 0 || warning.find(phrase) != std::string::npos) << warning;
    }
  }
  meet();
}

// No kernel of the stopped rank is running, so this is safe on a shared GPU.
TEST_F(Failures, AStoppedRankIsNamed) {
  const std::string stopped = name_of(last());
  const pid_t pid = pid_of(last());
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 600ms : 20s});
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == last()) {
    std::raise(SIGSTOP);
  } else {
    EXPECT_TRUE(fails(rank() == 0 ? ErrorCode::timeout : ErrorCode::peer_lost,
                      {"s for " + stopped, "no answer"}, [&] {
                        sum(8)(comm);
                        comm.synchronize();
                      }));
  }
  if (rank() == 0) kill(pid, SIGCONT);
  meet();
}

TEST_F(Failures, TwoStrandedCommunicatorsAreAbortedInTurnWithinASecond) {
  std::array comms{weft::from_mpi(MPI_COMM_WORLD, {.teams = 2}),
                   weft::from_mpi(MPI_COMM_WORLD, {.teams = 2})};
  const std::array streams{comms[0].create_stream(), comms[1].create_stream()};
  if (rank() == 0) {
    const auto strand = [&](int i) {
      return fails(ErrorCode::aborted, {"aborted on rank 0"}, [&] {
        weft::barrier(comms.at(i), streams.at(i));
        comms.at(i).synchronize(streams.at(i));
      });
    };
    std::array waits{std::async(std::launch::async, strand, 0),
                     std::async(std::launch::async, strand, 1)};
    std::this_thread::sleep_for(100ms);
    const auto start = Clock::now();
    for (const int i : {1, 0}) comms.at(i).abort();
    for (auto& wait : waits) EXPECT_TRUE(wait.get());
    EXPECT_LT(Clock::now() - start, 1s);
  }
  meet();
  if (rank() == 1) {
    EXPECT_TRUE(fails(ErrorCode::peer_lost, {"rank 0 (pid"}, [&] {
      receive_from(0)(comms[0]);
      comms[0].synchronize();
    }));
  }
  meet();
}

TEST_F(Failures, SurvivorsShrinkAndCarryOn) {
  for (const int lost : {0, last()}) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
    if (rank() == lost) {
      const weft::Communicator leaving = std::move(comm);
      continue;
    }
    // A rank need not have failed in order to shrink.
    if (rank() != 1) {
      EXPECT_TRUE(fails(ErrorCode::peer_lost, {}, [&] {
        product(9)(comm);
        comm.synchronize();
      }));
    }
    comm = comm.shrink();
    EXPECT_EQ(comm.size(), ranks() - 1);
    EXPECT_EQ(comm.rank(), rank() - (rank() > lost ? 1 : 0));
    EXPECT_EQ(comm.teams(), 2);
    expect_sums(comm, lost);
  }
}

TEST_F(Failures, ARankThatShrinksEndsTheWaitsOfTheOthers) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
  if (rank() != 0) {
    EXPECT_TRUE(fails(ErrorCode::peer_lost, {"aborted on rank 0"}, [&] {
      // With three ranks or more, rank 1 waits for one that is merely waiting too.
      receive_from((rank() + 1) % ranks())(comm);
      comm.synchronize();
    }));
  }
  comm = comm.shrink();
  EXPECT_EQ(comm.size(), ranks());
}

TEST_F(Failures, SomeRanksGoOnWithoutOthersAndSpareTheParent) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
  for (const int excluded : {0, 1}) {
    if (rank() == excluded) continue;
    weft::Communicator rest = comm.without({excluded});
    EXPECT_EQ(rest.size(), ranks() - 1);
    expect_sums(rest, excluded);
  }
  EXPECT_TRUE(refuses("the caller", [&] { std::ignore = comm.without({rank()}); }));
  EXPECT_TRUE(refuses("rank -1", [&] { std::ignore = comm.without({-1}); }));
  EXPECT_TRUE(refuses("on rank 1: teams",
                      [&] { std::ignore = comm.without({}, {.teams = rank() == 1 ? 0 : 1}); }));
  expect_sums(comm, 2);
  const std::string late = name_of(1);
  if (rank() == 0) {
    EXPECT_TRUE(fails(ErrorCode::timeout, {"shrink: ", late},
                      [&] { std::ignore = comm.shrink({.timeout = 300ms}); }));
  }
  meet();
}

}  // namespace
}  // namespace test
