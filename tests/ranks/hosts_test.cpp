// Placements that the launcher does not make, and what is particular to each path.

#include <ctime>
#include <thread>

#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/messages.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

weft::Communicator on_host(Index host, int proxies = 1) {
  return weft::from_mpi(MPI_COMM_WORLD,
                        {.host_id = std::to_string(host), .interfaces = "lo", .proxies = proxies});
}

/// Both what is multiplied and the result are at least `scale` times 128 KiB.
void expect_bands(weft::Communicator& comm, Index scale) {
  using enum weft::Type;
  for (const Fusion fusion : all_fusions) {
    if (fusion == Fusion::none) continue;
    const bool gated = !reduces(fusion) && static_cast<int>(fusion) % 2 == scale % 2;
    const weft::Shape moved{(gated ? 300 : 520) * scale + 1, 264};
    const bool supplied = is_supplied(fusion);
    const auto plan =
        expect_exact(comm, {.fusion = fusion,
                            .whole = {moved.rows, supplied ? 24 : moved.columns},
                            .k = supplied ? moved.columns : 8L * ranks(),
                            .result = gated ? bf16 : fp32,
                            .out = {.column_major = rank() == 1},
                            .vectors = {fp32, bf16, bf16, fp32},
                            .activation = gated ? weft::Activation::swiglu : weft::Activation::none,
                            .accumulate = !gated,
                            .tuning = {.staging_bytes = (scale << 15) / std::min(ranks(), 4)}});
    EXPECT_GT(plan.launches, 1);
  }
}

#ifdef WEFT_WITH_UCX

TEST(Hosts, MayHoldAnyRanksInAnyOrder) {
  NEEDS_PEERS();
  for (int seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    const auto label_of = [&](int rank) {
      return std::array{rank % 2, rank, rank == 1 ? 3 : static_cast<int>(hash(rank) % 3)}.at(seed);
    };
    weft::Communicator comm = on_host(label_of(rank()), 1 + seed);
    for (int peer = 0; peer < ranks(); ++peer) {
      const bool is_far = label_of(peer) != label_of(rank());
      EXPECT_EQ(comm.path_to(peer) == weft::Path::network, is_far);
      EXPECT_EQ(comm.link_to(peer), is_far ? "tcp/lo" : "");
    }
    Chance chance(comm, seed);
    for (int trial = 0; trial < 30; ++trial) {
      expect_exact(comm, random_case(chance, trial % 3 == 0 ? 90'000 : 300));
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
  weft::Communicator comm = on_host(rank() * 2 / ranks(), 2);
  expect_bands(comm, 1);
}

TEST(Hosts, MessagesLeaveAloneWhatASlowNeighbourStillReads) {
  NEEDS_PEERS();
  weft::Communicator comm = on_host(rank() * 2 / ranks());
  for (int turn = 0; turn < 4; ++turn) {
    PlainCall call(comm, {.collective = Plain::broadcast, .count = 120'000, .root = ranks() - 1});
    Messages messages(comm, {{0, ranks() - 1, 2'000'000}});
    call.enqueue();
    messages.enqueue();
    EXPECT_TRUE(call.is_exact());
    EXPECT_TRUE(messages.is_exact());
  }
}

TEST(Hosts, OneThreadLaunchesALongCallForTwoRanks) {
  NEEDS_GPU();
  if (ranks() != 2) GTEST_SKIP() << "needs exactly two processes";
  constexpr std::size_t count = 400 << 20;
  weft::UniqueId id = rank() == 0 ? weft::unique_id({.interfaces = "lo"}) : weft::UniqueId{};
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  std::array<std::unique_ptr<weft::Communicator>, 2> comms;
  std::array<weft::Buffer<int>, 2> buffers;
  std::array<weft::OwnedStream, 2> streams;
  on_threads(2, [&](int i) {
    comms.at(i) = std::make_unique<weft::Communicator>(weft::connect(
        id, 2 * rank() + i, 4, {.host_id = std::to_string(rank()), .interfaces = "lo"}));
    weft::Communicator& comm = *comms.at(i);
    buffers.at(i) = comm.allocate_local<int>(count);
    streams.at(i) = comm.create_stream();
    const int last = 1 << comm.rank();
    weft::copy(&last, buffers.at(i).data() + count - 1, 1, comm, streams.at(i));
    comm.synchronize(streams.at(i));
  });
  weft::group([&] {
    for (const int i : {0, 1}) {
      int* const data = buffers.at(i).data();
      weft::all_reduce(data, data, count, weft::Op::sum, *comms.at(i), streams.at(i));
    }
  });
  for (const int i : {0, 1}) {
    int last = 0;
    comms.at(i)->synchronize(streams.at(i));
    weft::copy(buffers.at(i).data() + count - 1, &last, 1, *comms.at(i), streams.at(i));
    comms.at(i)->synchronize(streams.at(i));
    EXPECT_EQ(last, 15);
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
  EXPECT_TRUE(fails(weft::ErrorCode::invalid_argument, {"nowhere0", "WEFT_INTERFACES"}, [] {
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
  expect_bands(comm, 16);
  // The last rank receives nothing.
  for (int call = 0; call < 2; ++call) {
    expect_exact(comm, {.fusion = Fusion::reduce_scatter,
                        .whole = {ranks() - 1, 600'000 / (ranks() - 1)},
                        .k = ranks(),
                        .result = weft::Type::fp32});
  }
}

}  // namespace
}  // namespace test
