// The device API: remote memory, signals, barriers and the launch.

#include <chrono>

#include "tests/support/errors.hpp"
#include "tests/support/views.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;
using weft::device::symmetric;

int next_rank() { return (rank() + 1) % ranks(); }

template <class T>
void expect_moved(int seed) {
  using Job = MoveJob<T>;
  SCOPED_TRACE(seed);
  weft::Communicator& comm = seed % 4 < 2 ? world() : two_teams();
  Dice dice(hash(seed, ranks()));
  const auto kind = static_cast<Job::Kind>(seed % 5);
  const bool is_flat = kind == Job::flat_from_next || kind == Job::flat_between_others;
  const weft::Shape shape{dice.between(0, 70), dice.pick<Index>({256, dice.between(1, 700)})};
  const auto layout = [&] {
    return is_flat ? Layout{.padding = dice.between(0, 3)} : random_layout(dice);
  };
  TestMatrix from(comm, shape, weft::type_of<T>, Home::heap, layout());
  TestMatrix to(comm, shape, weft::type_of<T>, Home::heap, layout());
  Job job{symmetric_view_of<T>(from, comm), symmetric_view_of<T>(to, comm), random_tile(dice),
          dice.pick({By::lane, By::warp, By::block}), kind};
  if (is_flat) job.tile.rows = 1;
  if (kind == Job::through_shared) job = {job.from, job.to, {120, 128}, By::block, kind};
  const int call = next_call();
  skew(call);
  from.fill(numbers_of(call, rank()));
  launch(job, comm);
  EXPECT_TRUE(to.holds(numbers_of(call, next_rank())));
}

TEST(RemoteMemory, RandomGetsAndCopiesByLaneWarpAndBlock) {
  NEEDS_DIRECT_PATHS();
  for (int seed = 0; seed < 80; ++seed)
    seed % 2 == 0 ? expect_moved<std::int8_t>(seed) : expect_moved<float>(seed);
}

template <class T>
void expect_put(weft::Communicator& comm, Dice& dice, weft::Shape shape, weft::Shape tile, By by) {
  Dice own(hash(dice.between(0, 1 << 30), rank()));
  const weft::Shape all{shape.rows, ranks() * shape.columns};
  TestMatrix from(comm, shape, weft::type_of<T>, Home::local, random_layout(own));
  TestMatrix to(comm, all, weft::type_of<T>, Home::heap, random_layout(dice));
  TestMatrix seen(comm, all, weft::type_of<T>);
  const auto count = on_device<Signal>({0}, comm);
  const int call = next_call();
  from.fill(numbers_of(call, rank()));
  skew(call);
  launch(PutJob<T>{view_of<T>(from), symmetric_view_of<T>(to, comm), view_of<T>(seen),
                   symmetric(count, comm), tile, by},
         comm);
  const Values expected = [&](Index row, Index column) {
    return numbers_of(call, static_cast<int>(column / shape.columns))(row, column % shape.columns);
  };
  EXPECT_TRUE(seen.holds(expected));
  EXPECT_TRUE(to.holds(expected));
}

TEST(RemoteMemory, RandomPutsHaveLandedWhenTheirSignalHas) {
  for (int seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(hash(seed, ranks()));
    const weft::Shape shape{dice.between(0, 70), dice.pick<Index>({256, dice.between(1, 300)})};
    const auto run = seed % 2 == 0 ? expect_put<std::int8_t> : expect_put<double>;
    run(seed % 4 < 2 ? world() : two_teams(), dice, shape, random_tile(dice), By{seed % 3});
  }
}

TEST(RemoteMemory, APutMayBeLargerThanAllTheSlotsOfARing) {
  Dice dice(1);
  for (const weft::Shape shape : {weft::Shape{2, 40'001}, {801, 100}}) {
    expect_put<double>(world(), dice, shape, shape, By::block);
  }
}

TEST(RemoteMemory, ABarrierHoldsAllBlocksOfAllRanks) {
  for (weft::Communicator* comm : {&world(), &two_teams()}) {
    const auto words = comm->allocate<int>(ranks() * comm->teams() + 1);
    const auto mistakes = on_device<int>({0}, *comm);
    for (const std::optional<int> blocks : {std::optional<int>(), {1}, {}}) {
      const int call = next_call();
      skew(call);
      launch(BarrierJob{symmetric(words, *comm), mistakes.data(), 8, 1000 * call}, *comm, {},
             blocks);
      weft::barrier(*comm);
      if (blocks) {
        EXPECT_EQ(on_host(words, *comm).at(ranks()), 1000 * call + 7);
      }
    }
    EXPECT_EQ(on_host(mistakes, *comm).front(), 0);
  }
}

TEST(RemoteMemory, ASignalThatIsZeroedJustBeforeTheLaunchIsNotLost) {
  static constexpr Signal zero = 0;
  const auto after = on_device<int>({0}, world());
  for (int i = 0; i < (on_gpu() ? 1000 : 100); ++i) {
    const auto signal = world().allocate<Signal>(1);
    if (i % 8 == 0) skew(i / 8);
    weft::copy(&zero, signal.data(), 1, world());
    launch(SignalJob{symmetric(signal, world()), Signal{1} << i % 64, true, after.data()}, world());
  }
  EXPECT_EQ(on_host(after, world()).front(), 1);
}

template <class T>
void expect_atomic() {
  using Job = AtomicsJob<T>;
  std::vector<T> expected(Job::words);
  expected[Job::anded] = -1;
  const auto words = on_device(expected, two_teams());
  launch(Job{symmetric(words, two_teams())}, two_teams());
  std::vector<T> got = on_host(words, two_teams());
  if (rank() != ranks() - 1) {
    EXPECT_EQ(got, expected);
    return;
  }
  const int lanes = 2 * (on_gpu() ? 64 : 1);
  expected[Job::lanes] = lanes;
  for (int number = 0; number < ranks() * lanes; ++number) {
    expected[Job::most] = number + 1;
    expected[Job::least] = -number - 1;
    expected[Job::added] += number + 1;
    expected[Job::swapped] += number % lanes % 64 == 0 ? 1 : 0;
    if constexpr (std::is_integral_v<T>) {
      expected[Job::ored] |= T{1} << (number * 7 % 29);
      expected[Job::anded] = ~expected[Job::ored];
      expected[Job::xored] ^= T{77} * (number + 1);
    }
  }
  // Each value that was exchanged in has been given back, but for the last.
  got[Job::given_back] += std::exchange(got[Job::exchanged], 0);
  expected[Job::given_back] = expected[Job::added];
  EXPECT_EQ(got, expected);
}

TEST(RemoteMemory, AtomicsOfAllRanksLoseNoUpdate) {
  NEEDS_DIRECT_PATHS();
  expect_atomic<std::int32_t>();
  expect_atomic<std::int64_t>();
  expect_atomic<double>();
}

TEST(Launch, WhatCannotReachARankIsRefusedBeforehand) {
  if (maps_all()) GTEST_SKIP() << "needs ranks that do not map each other's memory";
  EXPECT_TRUE(fails(ErrorCode::unsupported, {"AtomicsJob<int>", "take a FarBlock"},
                    [] { launch(AtomicsJob<std::int32_t>{}, world()); }));
  weft::barrier(world());
  world().synchronize();
}

TEST(Launch, BadArgumentsAreNamed) {
  const auto local = world().allocate_local<Signal>(1);
  EXPECT_TRUE(refuses("in no buffer of this heap", [&] { symmetric(local, world()); }));
  for (const int blocks : {0, world().teams() + 1}) {
    EXPECT_TRUE(refuses("blocks is", [&] { launch(SignalJob{}, world(), {}, blocks); }));
  }
  EXPECT_TRUE(refuses("in a group", [] { weft::group([] { launch(SignalJob{}, world()); }); }));
  if (!on_gpu()) return;
  EXPECT_TRUE(fails(ErrorCode::unsupported, {"compiled for the cpu back end"},
                    [] { launch_for<weft::Backend::cpu>(SignalJob{}, world(), {}, {}); }));
}

/// Runs `calls` on a new communicator, and returns what they threw.
weft::Error error_of(std::chrono::milliseconds timeout,
                     const std::function<void(weft::Communicator&, const SignalJob&)>& calls) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = timeout});
  const auto signal = on_device<Signal>({0}, comm);
  MPI_Barrier(MPI_COMM_WORLD);
  try {
    calls(comm, {symmetric(signal, comm), 1});
    comm.synchronize();
  } catch (const weft::Error& error) {
    return error;
  }
  return {ErrorCode::invalid_argument, "nothing was thrown"};
}

TEST(Launch, ASignalThatNeverComesIsAnErrorThatNamesTheKernel) {
  const weft::Error error = error_of(1s, [](weft::Communicator& comm, SignalJob job) {
    job.signals = rank() != 0;
    launch(job, comm);
  });
  EXPECT_TRUE(error.code() == ErrorCode::timeout || error.code() == ErrorCode::peer_lost);
  EXPECT_NE(std::string_view(error.what()).find("SignalJob"), std::string_view::npos)
      << error.what();
}

TEST(Launch, ARankThatLeavesInsteadIsNoticed) {
  NEEDS_PEERS();
  const weft::Error error = error_of(20s, [](weft::Communicator& comm, const SignalJob& job) {
    rank() == 0 ? comm.abort() : launch(job, comm);
  });
  EXPECT_EQ(error.code(), rank() == 0 ? ErrorCode::aborted : ErrorCode::peer_lost) << error.what();
}

TEST(Launch, KernelsThatDifferAreAnError) {
  NEEDS_PEERS();
  const weft::Error error = error_of(20s, [](weft::Communicator& comm, const SignalJob& job) {
    rank() == 0 ? launch(BarrierJob{}, comm) : launch(job, comm);
  });
  EXPECT_TRUE(error.code() == ErrorCode::mismatch || error.code() == ErrorCode::peer_lost)
      << error.what();
}

}  // namespace
}  // namespace test
