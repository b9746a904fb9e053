#include "tests/nccl/ranks.hpp"

namespace test {
namespace {

constexpr DataType int32 = DataType::int32;
constexpr int ranks = 3;
constexpr int root = 1;

/// Runs `body(rank, call, count)` at sizes that take each protocol.
void at_each_size(const std::function<void(const Rank&, int, std::size_t)>& body) {
  on_each(init_all(ranks), [&](const Rank& self) {
    int call = 0;
    for (const std::size_t count : {1, 1001, 400'003}) body(self, ++call, count);
  });
}

/// Block r is rank r's, from its element `first` on.
auto gathered(int call, std::size_t count, std::size_t first = 0) {
  return [=](std::size_t i) { return datum(static_cast<int>(i / count), call, first + i % count); };
}

TEST(Collectives, AllReduceInPlaceAndNot) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const auto out = self.start_sum(call, count);
    const auto both = input(self.rank, call + 9, count);
    EXPECT_OK(
        ncclAllReduce(both.data(), both.data(), count, int32, RedOp::sum, self.comm, self.stream));
    self.wait();
    EXPECT_TRUE(holds_sum(out, ranks, call));
    EXPECT_TRUE(holds_sum(both, ranks, call + 9));
  });
}

TEST(Collectives, ReduceAndGatherNeedNoOutputBesideTheRoots) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const auto in = input(self.rank, call, count);
    const auto sum = self.rank == root ? poisoned(count) : std::span<int>();
    const auto all = self.rank == root ? poisoned(ranks * count) : std::span<int>();
    EXPECT_OK(
        ncclReduce(in.data(), sum.data(), count, int32, RedOp::sum, root, self.comm, self.stream));
    EXPECT_OK(ncclGather(in.data(), all.data(), count, int32, root, self.comm, self.stream));
    self.wait();
    EXPECT_TRUE(holds_sum(sum, ranks, call));
    EXPECT_TRUE(holds(all, gathered(call, count)));
  });
}

TEST(Collectives, BroadcastAndScatterNeedNoInputBesideTheRoots) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const int* in = self.rank == root ? input(root, call, ranks * count).data() : nullptr;
    const auto copy = poisoned(count);
    const auto part = poisoned(count);
    const auto both = input(self.rank, call, count);
    EXPECT_OK(ncclBroadcast(in, copy.data(), count, int32, root, self.comm, self.stream));
    EXPECT_OK(ncclScatter(in, part.data(), count, int32, root, self.comm, self.stream));
    EXPECT_OK(ncclBcast(both.data(), count, int32, 2, self.comm, self.stream));
    self.wait();
    EXPECT_TRUE(holds(copy, [&](std::size_t i) { return datum(root, call, i); }));
    EXPECT_TRUE(
        holds(part, [&](std::size_t i) { return datum(root, call, self.rank * count + i); }));
    EXPECT_TRUE(holds(both, [&](std::size_t i) { return datum(2, call, i); }));
  });
}

TEST(Collectives, ReduceScatterThenAllGatherInPlaceIsAnAllReduce) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const auto all = input(self.rank, call, ranks * count);
    int* mine = &all[self.rank * count];
    EXPECT_OK(
        ncclReduceScatter(all.data(), mine, count, int32, RedOp::sum, self.comm, self.stream));
    EXPECT_OK(ncclAllGather(mine, all.data(), count, int32, self.comm, self.stream));
    self.wait();
    EXPECT_TRUE(holds_sum(all, ranks, call));
  });
}

TEST(Collectives, AllToAllIsRightApartAndFinishesInPlace) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const auto in = input(self.rank, call, ranks * count);
    const auto out = poisoned(ranks * count);
    EXPECT_OK(ncclAlltoAll(in.data(), out.data(), count, int32, self.comm, self.stream));
    EXPECT_OK(ncclAlltoAll(in.data(), in.data(), count, int32, self.comm, self.stream));
    self.wait();
    EXPECT_TRUE(holds(out, gathered(call, count, self.rank * count)));
  });
}

TEST(Collectives, UnevenMessagesOfAGroupProgressTogether) {
  at_each_size([](const Rank& self, int call, std::size_t count) {
    const auto length = [&](int from, int to) { return count * ((from + 2 * to + 1) % 3); };
    std::vector<std::span<int>> received;
    EXPECT_OK(ncclGroupStart());
    for (int peer = 0; peer < ranks; ++peer) {
      const auto in = input(self.rank, call + peer, length(self.rank, peer));
      const auto out = received.emplace_back(poisoned(length(peer, self.rank)));
      EXPECT_OK(ncclRecv(out.data(), out.size(), int32, peer, self.comm, self.stream));
      EXPECT_OK(ncclSend(in.data(), in.size(), int32, peer, self.comm, self.stream));
    }
    EXPECT_OK(ncclGroupEnd());
    self.wait();
    for (int peer = 0; peer < ranks; ++peer) {
      EXPECT_TRUE(
          holds(received[peer], [&](std::size_t i) { return datum(peer, call + self.rank, i); }));
    }
  });
}

TEST(Collectives, AnEmptyOneNeedsNoPeer) {
  const Ranks all = init_all(2);
  EXPECT_OK(ncclAllGather(nullptr, nullptr, 0, int32, all[0]->comm, all[0]->stream));
  on_each(all, [](const Rank& self) { self.expect_sum(1); });
}

TEST(Collectives, BadArgumentsAreNamedAndLeaveTheCommunicatorUsable) {
  const Ranks all = init_all(1);
  const Rank& self = *all[0];
  int* data = poisoned(4).data();
  const auto sum = [&](const void* in, DataType type, RedOp op, Comm* comm) {
    return ncclAllReduce(in, data, 4, type, op, comm, self.stream);
  };
  EXPECT_TRUE(refused(sum(nullptr, int32, RedOp::sum, self.comm), "send is null"));
  EXPECT_TRUE(refused(sum(data, DataType{12}, RedOp::sum, self.comm), "ncclAllReduce: datatype"));
  EXPECT_TRUE(refused(sum(data, int32, RedOp{-1}, self.comm), "op was not made"));
  EXPECT_TRUE(refused(sum(data, int32, RedOp::sum, nullptr), "comm is null"));
  EXPECT_TRUE(
      refused(sum(data, int32, RedOp::sum, reinterpret_cast<Comm*>(data)), "another library's"));
  EXPECT_TRUE(refused(ncclBcast(data, 4, int32, 1, self.comm, self.stream), "root is 1"));
  EXPECT_TRUE(refused(ncclSend(data, 4, int32, -1, self.comm, self.stream), "peer is -1"));
  EXPECT_TRUE(refused(ncclCommCount(self.comm, nullptr), "result is null"));
  self.expect_sum(1);
}

TEST(DeviceApi, RanksHaveAnswersAndTheRestIsExplained) {
  const Ranks all = init_all(3);
  Comm* comm = all[2]->comm;
  const Team world = ncclTeamWorld(comm);
  EXPECT_EQ(std::tuple(world.size, world.rank, world.stride), std::tuple(3, 2, 1));
  EXPECT_EQ(ncclTeamLsa(comm).size * ncclTeamRail(comm).size, 3);
  EXPECT_EQ(ncclTeamRankToWorld(comm, {.size = 2, .rank = 1, .stride = 2}, 0), 0);
  EXPECT_EQ(ncclTeamRankToLsa(comm, world, 2), 0);
  EXPECT_TRUE(
      gives(ncclDevCommCreate(comm, nullptr, nullptr), Result::invalid_usage, "device API"));
}

}  // namespace
}  // namespace test
