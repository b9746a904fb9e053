#include "src/sibling.hpp"

#include <gtest/gtest.h>

#include <array>

namespace {

using weft::Queue;

/// Only compared, never used.
weft::Stream stream(int number) {
  static std::array<char, 4> handles;
  return reinterpret_cast<CUstream_st*>(&handles.at(number));
}

Queue own_queue(int number) { return {.stream = stream(number), .follows_default = false}; }

/// A rank whose kernels end when the test says so.
struct Rank {
  Rank(std::uint64_t communicator, int rank)
      : sibling(communicator, rank, [this] { return !running; }) {}

  std::optional<int> launch(const Queue& queue) {
    const auto other = sibling.begin_launch(queue);
    running = !other && queue.capture == 0;
    if (!other) sibling.end_launch();
    return other;
  }

  bool running = false;
  weft::Sibling sibling;
};

TEST(Sibling, QueuesThatTakeTurns) {
  const Queue legacy{.is_default = true};
  EXPECT_TRUE(legacy.takes_turns_with(legacy));
  EXPECT_TRUE(legacy.takes_turns_with({.stream = stream(1)}));
  EXPECT_TRUE(Queue{.stream = stream(1)}.takes_turns_with(legacy));
  EXPECT_FALSE(legacy.takes_turns_with(own_queue(1)));
  EXPECT_FALSE(legacy.takes_turns_with({.device = 1, .is_default = true}));
  EXPECT_FALSE(Queue{.stream = stream(1)}.takes_turns_with({.stream = stream(2)}));
  EXPECT_FALSE(Queue{.thread = std::this_thread::get_id()}.takes_turns_with({}));
}

TEST(Sibling, AStreamIsOneRanksWhileItsWorkRuns) {
  Rank first(7, 0);
  Rank second(7, 1);
  Rank unrelated(8, 1);
  EXPECT_EQ(first.launch(own_queue(1)), std::nullopt);
  EXPECT_EQ(first.launch(own_queue(1)), std::nullopt);
  EXPECT_EQ(second.launch(own_queue(1)), 0);
  EXPECT_EQ(unrelated.launch(own_queue(1)), std::nullopt);
  first.running = false;
  EXPECT_EQ(second.launch(own_queue(1)), std::nullopt);

  EXPECT_EQ(first.launch({.stream = stream(2), .capture = 5}), std::nullopt);
  EXPECT_EQ(second.launch({.stream = stream(2), .capture = 5}), 0);
  EXPECT_EQ(second.launch({.stream = stream(2), .capture = 6}), std::nullopt);
}

TEST(Sibling, NothingIsFreedWhileAKernelMaySpin) {
  int freed = 0;
  const auto free_one = [&] {
    weft::Sibling::release_when_quiet([&] { ++freed; });
    return freed;
  };
  EXPECT_EQ(free_one(), 1);
  {
    Rank rank(7, 0);
    EXPECT_EQ(free_one(), 2);
    EXPECT_EQ(rank.sibling.begin_launch({}), std::nullopt);
    EXPECT_EQ(free_one(), 2);
    rank.launch({});
    EXPECT_EQ(free_one(), 2);
    rank.running = false;
    weft::Sibling::catch_up();
    EXPECT_EQ(freed, 4);
    rank.launch({.capture = 1});
    EXPECT_EQ(free_one(), 4);
  }
  EXPECT_EQ(freed, 5);
}

}  // namespace
