// Placements that the launcher does not make, and what is particular to each path.

#include <ctime>
#include <thread>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/messages.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

weft::Communicator on_host(Index host) {
  return weft::from_mpi(MPI_COMM_WORLD, {.host_id = std::to_string(host), .interfaces = "lo"});
}

#ifdef WEFT_WITH_UCX

TEST(Hosts, MayHoldAnyRanksInAnyOrder) {
  NEEDS_PEERS();
  for (int seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    const auto label_of = [&](int rank) {
      return std::array{rank % 2, rank, rank == 1 ? 3 : static_cast<int>(hash(rank) % 3)}.at(seed);
    };
    weft::Communicator comm = on_host(label_of(rank()));
    for (int peer = 0; peer < ranks(); ++peer) {
      const bool is_far = label_of(peer) != label_of(rank());
      EXPECT_EQ(comm.path_to(peer) == weft::Path::network, is_far);
      EXPECT_EQ(comm.link_to(peer), is_far ? "tcp/lo" : "");
    }
    Chance chance(comm, seed);
    for (int trial = 0; trial < 30; ++trial) {
      expect_exact(comm, random_case(chance, trial % 3 == 0 ? 60'000 : 300));
    }
    Messages messages(comm, ring(ranks(), 300'000));
    messages.enqueue();
    EXPECT_TRUE(messages.is_exact());
    for (const Fusion fusion : all_fusions) {
      expect_exact(comm, {.fusion = fusion, .whole = {67, 45}, .k = 40});
    }
  }
}

TEST(Hosts, EveryFusedOperationGoesInBands) {
  NEEDS_PEERS();
  weft::Communicator comm = on_host(rank() * 2 / ranks());
  for (const Fusion fusion : all_fusions) {
    for (const weft::Shape whole : {weft::Shape{520, 264}, {131, 777}}) {
      const bool gated = !reduces(fusion) && whole.rows % 2 == 1;
      const auto plan = expect_exact(
          comm,
          {.fusion = fusion,
           .whole = whole,
           .k = 24L * ranks(),
           .result = gated ? weft::Type::bf16 : weft::Type::fp32,
           .out = {.column_major = rank() == 1},
           .vectors = {weft::Type::fp32, weft::Type::bf16, weft::Type::bf16, weft::Type::fp32},
           .activation = gated ? weft::Activation::swiglu : weft::Activation::none,
           .accumulate = !gated,
           .tuning = {.staging_bytes = is_supplied(fusion) ? 384L * ranks() * ranks() : 32 << 10}});
      EXPECT_GT(plan.launches, 1);
    }
  }
}

TEST(Hosts, AnIdleProxySleeps) {
  NEEDS_PEERS();
  weft::Communicator comm = on_host(rank() % 2);
  weft::barrier(comm);
  comm.synchronize();
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
  weft::barrier(comm);
  comm.synchronize();
}

TEST(Hosts, AnInterfaceThatDoesNotExistIsNamed) {
  NEEDS_PEERS();
  EXPECT_TRUE(fails(weft::ErrorCode::system, {"nowhere0", "WEFT_INTERFACES"}, [] {
    weft::from_mpi(MPI_COMM_WORLD, {.host_id = std::to_string(rank()), .interfaces = "nowhere0"});
  }));
}

#else

TEST(Hosts, ABuildWithoutUcxSaysSo) {
  NEEDS_PEERS();
  EXPECT_TRUE(fails(weft::ErrorCode::unsupported, {"without UCX"}, [] { on_host(rank()); }));
}

#endif

TEST(Hosts, OneRankMayInsistOnHostMemory) {
  NEEDS_PEERS();
  const auto transport = rank() == 1 ? weft::Transport::host : weft::Transport::automatic;
  weft::Communicator comm =
      weft::from_mpi(MPI_COMM_WORLD, {.transport = transport, .host_id = "one"});
  EXPECT_EQ(comm.path_to((rank() + 1) % ranks()), weft::Path::host_memory);
  expect_exact(comm, {.count = 70'000});
}

}  // namespace
}  // namespace test
