// For ThreadSanitizer. Ranks are threads, which share one mapping of all memory, so it sees both
// sides of every protocol.

#include "bench/soak.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/summation.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

constexpr int ranks = 3;

void soak(const weft::Options& options, int operations) {
  std::vector<weft::Communicator> comms = weft::connect_all(ranks, options);
  on_threads(ranks, [&](int rank) {
    bench::Soak mixed(comms[rank], operations, 1 << 20);
    EXPECT_EQ(mixed.run(operations), 0);
    expect_sums(comms[rank], 0);
  });
}

TEST(Races, OneTeam) { soak({.backend = weft::Backend::cpu}, 1500); }
TEST(Races, TwoTeams) { soak({.backend = weft::Backend::cpu, .teams = 2}, 1000); }
TEST(Races, HostMemory) {
  soak({.backend = weft::Backend::cpu, .transport = weft::Transport::host}, 500);
}

TEST(Races, AFailureAndAShrink) {
  std::vector<weft::Communicator> comms = weft::connect_all(ranks, {.backend = weft::Backend::cpu});
  on_threads(ranks, [&](int rank) {
    weft::Communicator comm = std::move(comms[rank]);
    int word = 0;
    EXPECT_TRUE(fails(weft::ErrorCode::mismatch, {},
                      [&] { rank == 0 ? weft::recv(&word, 1, 1, comm) : weft::barrier(comm); }));
    if (rank == 1) return;
    comm = comm.shrink();
    expect_sums(comm, 0);
  });
}

}  // namespace
}  // namespace test
