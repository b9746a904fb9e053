#include <cstdlib>

#include "src/settings.hpp"
#include "src/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;

weft::Communicator child_of(weft::Communicator& parent, int colour, int key = 0,
                            const weft::Options& options = {}) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks.
  return parent.split(colour, key, options).value();
}

TEST(Split, OrdersEachColourByKeyAndThenByRank) {
  weft::Communicator half = child_of(world(), -(rank() % 2), -rank());
  EXPECT_EQ(half.size(), (ranks() + 1 - rank() % 2) / 2);
  EXPECT_EQ(half.rank(), half.size() - 1 - rank() / 2);
  EXPECT_EQ(half.device().index, world().device().index);
  expect_sums(half, 100 * (rank() % 2));

  weft::Communicator again = child_of(half, 0);
  EXPECT_EQ(again.rank(), half.rank());
  expect_sums(again, next_call());
}

TEST(Split, ARankWithoutAColourGetsNothingAndGoesOn) {
  auto rest = world().split(rank() == 0 ? std::nullopt : std::optional(0), 0);
  EXPECT_EQ(rest.has_value(), rank() != 0);
  if (rest) {
    EXPECT_EQ(rest->rank(), rank() - 1);
    expect_sums(*rest, 0);
  }
  EXPECT_FALSE(world().split(std::nullopt, 0));
  expect_sums(world(), next_call());
}

TEST(Split, AChildInheritsSettingsAndOutlivesItsParent) {
  weft::Communicator parent = weft::from_mpi(MPI_COMM_WORLD, {.heap_limit = 8 << 20, .teams = 2});
  EXPECT_EQ(child_of(parent, 0, 0, {.teams = 3}).teams(), 3);
  weft::Communicator child = child_of(parent, 0);
  parent.abort();
  parent = child_of(child, rank());
  EXPECT_EQ(child.teams(), 2);
  EXPECT_TRUE(fails(ErrorCode::out_of_memory, {"WEFT_HEAP_LIMIT"},
                    [&] { std::ignore = child.allocate<std::byte>(9 << 20); }));
  expect_sums(child, next_call());
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment.
TEST(Split, AChildKeepsTheWholeJobsShareOfTheDeviceWithoutALauncher) {
  constexpr const char* variable = "OMPI_COMM_WORLD_LOCAL_SIZE";
  const std::string launched = weft::process_environment(variable).value_or("");
  unsetenv(variable);
  weft::Communicator parent = weft::from_mpi(MPI_COMM_WORLD);
  const weft::Communicator alone = child_of(parent, rank());
  setenv(variable, launched.c_str(), 1);
  EXPECT_EQ(alone.state().heritage.sharers, world().state().heritage.sharers);
  if (parent.state().machine.one_device) {
    EXPECT_EQ(alone.teams(), parent.teams());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Split, OneRanksBadOptionFailsAllAndSparesTheParent) {
  const weft::Backend other = on_gpu() ? weft::Backend::cpu : weft::Backend::cuda;
  for (const weft::Options& bad : {weft::Options{.teams = 0}, weft::Options{.backend = other}}) {
    EXPECT_TRUE(refuses("split: on rank 0", [&] {
      child_of(world(), rank(), 0, rank() == 0 ? bad : weft::Options{});
    }));
  }
  expect_sums(world(), next_call());
}

TEST(Split, ARankThatStaysAwayIsNamed) {
  NEEDS_PEERS();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 500ms : 20s});
  if (rank() == 0) {
    EXPECT_TRUE(fails(ErrorCode::timeout, {"split: rank 1 (pid"}, [&] { child_of(comm, 0); }));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace test
