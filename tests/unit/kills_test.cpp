// Ranks are killed at random moments of a soak, and the survivors go on.

#include <fstream>
#include <future>

#include "bench/soak.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/forked_job.hpp"
#include "tests/support/leftovers.hpp"
#include "transport/guest.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;
using weft::ErrorCode;

constexpr std::size_t largest = 1 << 20;

/// Memory that is shared under a name would outlive a rank that is killed.
void expect_no_named_memory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    EXPECT_TRUE(line.find(" rw-s ") == std::string::npos || line.ends_with("(deleted)")) << line;
  }
}

/// Only an exception ends it, and so it must not be a result that was returned as right.
void soak_until_a_rank_is_lost(weft::Communicator& comm, int seed) {
  EXPECT_TRUE(fails(ErrorCode::peer_lost, {}, [&] {
    for (bench::Soak soak(comm, seed, largest); soak.run(5) == 0;) {
    }
  }));
}

void live_through_kills(const ForkedJob& job, weft::Communicator comm, int seed) {
  Dice dice(hash(seed, 1));
  const int rank = comm.rank();
  const int ranks = comm.size();
  const auto victim = static_cast<int>(dice.between(0, ranks - 1));
  const microseconds delay(dice.between(0, dice.pick({300, 20'000, 150'000})));
  expect_no_named_memory();
  if (rank == victim) job.die_after(delay, rank);
  // The soak itself may be busy with its reference, and so make no call for a while.
  auto notice = std::async(std::launch::async, [&] {
    const std::string error = await_error(comm);
    EXPECT_NE(error.find(job.name_of(victim)), std::string::npos) << error;
    EXPECT_LT(job.time_since_death_of(victim), 1s) << error;
  });
  soak_until_a_rank_is_lost(comm, seed);
  notice.get();
  // A rank that shrinks aborts, which one that has yet to fail would report instead.
  job.meet(2 * ranks - 1);

  const bool loses_another = ranks > 2 && dice.one_in(3);
  const microseconds second_delay(dice.between(0, dice.pick({5000, 100'000})));
  if (loses_another && rank == (victim + 1) % ranks) job.die_after(second_delay, rank);
  comm = comm.shrink();
  if (loses_another && comm.size() == ranks - 1) {
    soak_until_a_rank_is_lost(comm, seed);
    comm = comm.shrink();
  }
  EXPECT_EQ(comm.size(), ranks - (loses_another ? 2 : 1));
  EXPECT_EQ(bench::Soak(comm, seed, largest).run(8), 0);
}

// Each --gtest_repeat takes new seeds.
TEST(Kills, SurvivorsNameTheVictimGetNoWrongResultAndGoOn) {
  static int seed = 0;
  const Leftovers leftovers;
  for (const int end = seed + 25; seed < end && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const auto ranks = static_cast<int>(Dice(seed).between(2, 4));
    ForkedJob job(ranks, all_paths.at(seed % all_paths.size()));
    job.run([&](const weft::UniqueId& id, int rank) {
      weft::Options options = job.options(rank);
      options.teams = 1 + seed % 2;
      weft::Communicator comm = weft::connect(id, rank, ranks, options);
      job.meet(ranks);
      live_through_kills(job, std::move(comm), seed);
    });
    EXPECT_TRUE(leftovers.none());
  }
}

TEST(Kills, InEveryStepOfStartUpFailTheOthersAndLeaveNothing) {
  const weft::Path path = all_paths.back();
  bool has_died = true;
  for (int last_step = 1; has_died && !HasFailure(); ++last_step) {
    SCOPED_TRACE(last_step);
    ForkedJob job(3, path);
    job.run([&](const weft::UniqueId& id, int rank) {
      const Leftovers leftovers;
      try {
        weft::Guest guest(weft::decode(id), rank, 3, 30s);
        int steps = 0;
        const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
          guest.all_gather(mine, all, bytes);
          if (rank == 2 && ++steps == last_step) job.die(rank);
        };
        weft::connect(all_gather, rank, 3, job.options(rank));
        EXPECT_FALSE(job.has_died(2));
      } catch (const weft::Error& error) {
        EXPECT_NE(std::string(error.what()).find("rank 2"), std::string::npos) << error.what();
      }
      EXPECT_TRUE(leftovers.none());
    });
    has_died = job.has_died(2);
  }
}

}  // namespace
}  // namespace test
