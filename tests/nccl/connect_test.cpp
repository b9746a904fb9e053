#include <array>
#include <thread>
#include <utility>

#include "tests/nccl/ranks.hpp"
#include "tests/support/leftovers.hpp"

namespace test {
namespace {

constexpr Config non_blocking{.blocking = 0};

void expect_sums_from_one_thread(const Ranks& ranks, int call) {
  std::vector<std::span<int>> sums;
  EXPECT_OK(ncclGroupStart());
  for (const auto& rank : ranks) sums.push_back(rank->start_sum(call));
  EXPECT_OK(ncclGroupEnd());
  for (const auto& rank : ranks) rank->wait();
  for (const auto& sum : sums) EXPECT_TRUE(holds_sum(sum, static_cast<int>(ranks.size()), call));
}

TEST(Connect, OneThreadDrivesEveryRankAndLeavesNothingBehind) {
  expect_sums_from_one_thread(init_all(4), 0);
  const Leftovers leftovers;
  for (int call = 1; call < 10; ++call) expect_sums_from_one_thread(init_all(1 + call % 4), call);
  EXPECT_TRUE(leftovers.none());
}

TEST(Connect, InNestedGroupsByEveryKindOfInit) {
  const std::array ids{new_id(), weft::UniqueId{}};
  // What lies past an older caller's configuration is not its own.
  const Config old{.size = offsetof(Config, cluster_blocks), .max_blocks = -1};
  std::vector<Comm*> comms(3);
  EXPECT_OK(ncclGroupStart());
  EXPECT_OK(ncclCommInitRank(&comms[2], 3, ids[0], 2));
  EXPECT_OK(ncclGroupStart());
  EXPECT_OK(ncclCommInitRankConfig(&comms[1], 3, ids[0], 1, &old));
  EXPECT_OK(ncclGroupEnd());
  EXPECT_OK(ncclCommInitRankScalable(comms.data(), 3, 0, 2, ids.data(), nullptr));
  EXPECT_OK(ncclGroupEnd());
  const Ranks ranks = adopt(comms);
  for (int rank = 0; rank < 3; ++rank) EXPECT_EQ(ranks[rank]->rank, rank);
  int device = -1;
  EXPECT_OK(ncclCommCuDevice(comms[2], &device));
  EXPECT_EQ(device, 0);
  expect_sums_from_one_thread(ranks, 1);
}

TEST(Connect, WithoutBlocking) {
  const weft::UniqueId id = new_id();
  std::vector<Comm*> comms(2);
  EXPECT_EQ(ncclCommInitRankConfig(comms.data(), 2, id, 0, &non_blocking), Result::in_progress);
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(state_after(Result::success, comms[0]), Result::in_progress);
  int size = 0;
  EXPECT_TRUE(gives(ncclCommCount(comms[0], &size), Result::invalid_usage, "not ready"));
  EXPECT_EQ(ncclCommInitRankConfig(&comms[1], 2, id, 1, &non_blocking), Result::in_progress);
  for (Comm* comm : comms) EXPECT_OK(state_after(Result::in_progress, comm));
  const Ranks parents = adopt(comms);

  std::vector<Comm*> children(2);
  for (const int rank : {0, 1}) {
    EXPECT_EQ(ncclCommSplit(comms[rank], 0, -rank, &children[1 - rank], nullptr),
              Result::in_progress);
  }
  for (Comm* comm : children) EXPECT_OK(state_after(Result::in_progress, comm));
  expect_sums_from_one_thread(adopt(children), 1);

  on_each(parents, [](const Rank& self) {
    Window* window = nullptr;
    EXPECT_OK(ncclCommWindowRegister(self.comm, nullptr, 0, &window, 0));
  });
  for (Comm* comm : comms) EXPECT_OK(state_after(Result::in_progress, comm));
  expect_sums_from_one_thread(parents, 2);
  for (Comm* comm : comms) EXPECT_EQ(ncclCommFinalize(comm), Result::in_progress);
  for (Comm* comm : comms) EXPECT_OK(state_after(Result::in_progress, comm));
}

TEST(Connect, AFailureComesFromTheCallOrElseFromTheState) {
  Comm* comm = nullptr;
  EXPECT_TRUE(refused(ncclCommInitRank(&comm, 2, {}, 2), "rank is 2"));
  EXPECT_EQ(comm, nullptr);
  const Config unprepared{.magic = 0};
  EXPECT_TRUE(refused(ncclCommInitRankConfig(&comm, 1, {}, 0, &unprepared), "INITIALIZER"));
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 1, {}, 0, &non_blocking), Result::in_progress);
  EXPECT_TRUE(refused(state_after(Result::in_progress, comm), "id is not from"));
  EXPECT_OK(ncclCommDestroy(comm));
}

TEST(Connect, SplitByColourAndKeyOrWithNoColour) {
  on_each(init_all(5), [](const Rank& self) {
    Comm* made = self.comm;
    const int colour = self.rank == 2 ? no_colour : self.rank % 2;
    EXPECT_OK(ncclCommSplit(self.comm, colour, -self.rank, &made, nullptr));
    ASSERT_EQ(made == nullptr, self.rank == 2);
    if (made != nullptr) {
      const Rank child(made);
      EXPECT_EQ(child.size, 2);
      EXPECT_EQ(child.rank, self.rank < 2 ? 1 : 0);
      child.expect_sum(colour);
    }
    self.expect_sum(7);
  });
}

TEST(Connect, ShrinkNeedsNothingOfTheRanksThatGo) {
  Ranks ranks = init_all(4);
  ranks.erase(ranks.begin());
  const int gone = 0;
  Comm* none = nullptr;
  EXPECT_TRUE(
      refused(ncclCommShrink(ranks[0]->comm, &ranks[0]->rank, 1, &none, nullptr, 0), "the caller"));
  on_each(ranks, [&](const Rank& self) {
    Comm* made = nullptr;
    EXPECT_OK(ncclCommShrink(self.comm, &gone, 1, &made, nullptr, 0));
    const Rank child(made);
    EXPECT_EQ(child.size, 3);
    EXPECT_EQ(child.rank, self.rank - 1);
    child.expect_sum(1);
  });
}

TEST(Groups, ABadCallOrASimulationDropsAllOperations) {
  const Ranks ranks = init_all(1);
  const Rank& self = *ranks[0];
  EXPECT_TRUE(gives(ncclGroupEnd(), Result::invalid_usage, "no group"));
  EXPECT_OK(ncclGroupStart());
  const auto spoilt = self.start_sum(1);
  EXPECT_TRUE(
      refused(ncclRecv(spoilt.data(), 1, DataType::int32, 5, self.comm, self.stream), "peer"));
  EXPECT_TRUE(refused(ncclGroupEnd(), "ncclGroupEnd: recv: peer is 5"));
  EXPECT_OK(ncclGroupStart());
  const auto simulated = self.start_sum(2);
  EXPECT_TRUE(gives(ncclGroupSimulateEnd(nullptr), Result::invalid_usage, "no estimates"));
  self.expect_sum(3);
  for (const auto& sum : {spoilt, simulated}) {
    EXPECT_TRUE(holds(sum, [](std::size_t) { return poison; }));
  }
}

TEST(Groups, DestroyComesAfterTheOperationsOfItsGroup) {
  const Ranks ranks = init_all(2);
  std::vector<std::span<int>> sums;
  EXPECT_OK(ncclGroupStart());
  for (const auto& rank : ranks) {
    sums.push_back(rank->start_sum(1));
    EXPECT_OK(ncclCommDestroy(std::exchange(rank->comm, nullptr)));
  }
  EXPECT_OK(ncclGroupEnd());
  for (const auto& sum : sums) EXPECT_TRUE(holds_sum(sum, 2, 1));
}

}  // namespace
}  // namespace test
