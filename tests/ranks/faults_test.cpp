#include <chrono>
#include <functional>
#include <optional>
#include <tuple>

#include "bench/reference.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

// Ways in which runtimes like this one are known to break.

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;
using weft::Op;
using weft::Type;

TEST(Faults, NoDataIsTakenForAMarker) {
  // It is new, so that its sequence numbers are among the counters.
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
  for (const Payload payload :
       {Payload::counters, Payload::zeros, Payload::ones, Payload::sign_bits}) {
    std::vector<PlainCase> cases;
    for (const Plain collective : all_plain) {
      for (const Index count : {6, 300, 20'000}) {
        cases.push_back({.collective = collective,
                         .count = count,
                         .type = Type::uint32,
                         .op = Op::max,
                         .send_home = Home::local,
                         .recv_home = Home::local,
                         .payload = payload});
      }
    }
    expect_exact_back_to_back(comm, cases);
  }
}

TEST(Faults, BitsDoNotDependOnTheSize) {
  constexpr Index row = 24;
  constexpr Index batch = 2 << 20;
  const Pattern values(batch,
                       [](Index i) { return bench::operand_from<weft::bf16>(hash(rank(), i)); });
  for (const Home home : {Home::heap, Home::local}) {
    Guarded send(world(), 2 * batch, home);
    const Guarded recv(world(), 2 * batch, home);
    values.write({0, batch}, send, 0);
    send.upload();
    const auto first_row_of = [&](Index count) {
      std::array<std::uint16_t, row> bits{};
      recv.upload();
      weft::all_reduce(send.data(), recv.data(), count, Type::bf16, Op::sum, world());
      weft::copy_bytes(recv.data(), bits.data(), sizeof(bits), world());
      world().synchronize();
      return bits;
    };
    const auto alone = first_row_of(row);
    for (Index count = batch; count > row; count /= 6)
      EXPECT_EQ(first_row_of(count), alone) << count;
  }
}

TEST(Faults, NoFlagIsLeftByAnotherSize) {
  std::vector<Index> sizes;
  for (Index bytes = 1; bytes < 5 << 20; bytes *= 3) sizes.push_back(bytes);
  for (Index bytes = 4 << 20; bytes > 0; bytes /= 4) sizes.push_back(bytes);
  for (const bool only_all_reduce : {true, false}) {
    for (weft::Communicator* comm : {&world(), &two_teams()}) {
      Chance chance(*comm, comm == &world() ? 1 : 2);
      std::vector<PlainCase> cases;
      for (const Index bytes : sizes) {
        PlainCase& c = cases.emplace_back(random_case(chance, 0));
        if (only_all_reduce) c.collective = Plain::all_reduce;
        c.type = Type::uint8;
        c.op = Op::sum;
        c.count = weft::ceil_div<Index>(bytes, has_blocks(c.collective) ? ranks() : 1);
      }
      expect_exact_back_to_back(*comm, cases);
    }
  }
}

TEST(Faults, AnInputMayBeOverwrittenStraightAfterItsCall) {
  for (const Home recv_home : {Home::heap, Home::local}) {
    std::vector<PlainCase> cases;
    for (const Plain collective : all_plain) {
      // Peers may read a large input in the heap where it lies.
      for (const Index count : {5, 300'000 / ranks() * 2}) {
        cases.push_back({.collective = collective,
                         .count = count,
                         .recv_home = recv_home,
                         .root = ranks() / 2});
      }
    }
    expect_exact_back_to_back(world(), cases);
  }
}

TEST(Faults, ARootThatRunsAheadOverwritesNothing) {
  for (const Plain collective : all_rooted) {
    const PlainCase c{
        .collective = collective, .count = 9, .send_home = Home::local, .recv_home = Home::local};
    expect_exact_back_to_back(world(), std::vector(20, c));
  }
}

std::optional<ErrorCode> error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const weft::Error& error) {
    return error.code();
  }
  return std::nullopt;
}

TEST(Faults, CallsThatDisagreeAreAnErrorOnEveryRank) {
  NEEDS_PEERS();
  constexpr Index large = 1 << 20;
  const PlainCase sum{.count = 8};
  const auto rooted = [](Plain collective, Index count, int root) {
    return PlainCase{.collective = collective, .count = count, .root = root};
  };
  // What the last rank calls, and what the others do.
  const std::vector<std::pair<PlainCase, PlainCase>> disagreements{
      {{.count = 7}, sum},
      {{.count = 8, .type = Type::int32}, sum},
      {{.count = 8, .op = Op::average}, sum},
      {{.collective = Plain::all_gather, .count = 8}, sum},
      {sum, {.count = large}},
      {{.count = large}, sum},
      {rooted(Plain::broadcast, 8, ranks() - 1), rooted(Plain::broadcast, 8, 0)},
      {rooted(Plain::reduce, large, 0), rooted(Plain::reduce, large, ranks() - 1)},
      {rooted(Plain::gather, 8, ranks() - 1), rooted(Plain::gather, 8, 0)}};
  for (const auto& [odd, usual] : disagreements) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = 10s});
    PlainCase c = rank() == ranks() - 1 ? odd : usual;
    c.send_home = c.recv_home = Home::local;
    SCOPED_TRACE(c);
    PlainCall call(comm, c);
    // A rank that heard only from ranks like itself learns of it in its next call.
    const auto error = error_of([&] {
      call.enqueue();
      weft::barrier(comm);
      comm.synchronize();
    });
    EXPECT_TRUE(error == ErrorCode::mismatch || error == ErrorCode::peer_lost)
        << testing::PrintToString(error);
    int noticed = error == ErrorCode::mismatch ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &noticed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_GT(noticed, 0);
  }
}

TEST(Faults, ARecvThatDisagreesWithItsSendIsAnError) {
  NEEDS_PEERS();
  constexpr Index large = 1 << 20;
  const auto data = world().allocate_local<float>(large);
  for (const auto& [sent, expected, type] : {std::tuple<Index, Index, Type>{8, 7, Type::fp32},
                                             {8, 8, Type::int32},
                                             {8, large, Type::fp32},
                                             {large, 8, Type::fp32}}) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = 10s});
    const auto error = error_of([&] {
      if (rank() == 0) weft::send(data.data(), sent, 1, comm);
      if (rank() == 1) weft::recv(data.data(), expected, type, 0, comm);
      comm.synchronize();
    });
    EXPECT_TRUE(rank() != 1 || error == ErrorCode::mismatch) << sent << " for " << expected;
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

}  // namespace
}  // namespace test
