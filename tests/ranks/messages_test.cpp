#include "tests/support/messages.hpp"

#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

/// In fp32, enough for many rounds of two teams.
constexpr Index large = 600'001;

void expect_delivered(Messages messages) {
  skew(next_call());
  messages.enqueue();
  EXPECT_TRUE(messages.is_exact());
}

TEST(Messages, ToOneself) {
  std::vector<Message> list;
  for (int self = 0; self < ranks(); ++self) {
    for (const Index count : {Index{5}, Index{0}, large, Index{1}})
      list.push_back({self, self, count + self % 2});
  }
  expect_delivered({world(), list});
}

TEST(Messages, RoundARingAtEverySizeAndOnEveryKindOfBuffer) {
  for (const Index count : {Index{0}, Index{1}, Index{333}, Index{32768}, large}) {
    for (const Home send_home : all_homes) {
      for (const Home recv_home : all_homes) {
        SCOPED_TRACE(count);
        expect_delivered({send_home == recv_home ? two_teams() : world(), ring(ranks(), count),
                          send_home, recv_home});
      }
    }
  }
}

TEST(Messages, PingPongWithoutGroups) {
  NEEDS_PEERS();
  std::vector<Message> list;
  for (Index count = 0; count < large; count = 3 * count + 1) {
    list.push_back({0, ranks() - 1, count});
    list.push_back({ranks() - 1, 0, count});
  }
  Messages messages(two_teams(), list);
  messages.enqueue_one_by_one();
  EXPECT_TRUE(messages.is_exact());
}

TEST(Messages, ManyToOnePeerKeepTheirOrderHoweverEachEndGroupsThem) {
  NEEDS_PEERS();
  std::vector<Message> list(120);
  for (Index i = 0; i < std::ssize(list); ++i) list[i] = {0, 1, i % 40 == 7 ? large : i / 10 * 9};
  Messages messages(two_teams(), list);
  for (int grouping_ranks = 0; grouping_ranks < 4; ++grouping_ranks) {
    messages.refill();
    skew(grouping_ranks);
    (grouping_ranks >> rank()) % 2 == 1 ? messages.enqueue() : messages.enqueue_one_by_one();
    EXPECT_TRUE(messages.is_exact());
  }
}

TEST(Messages, TwoRanksTalkWhileTheOthersGoOnToACollective) {
  NEEDS_PEERS();
  for (const Index count : {Index{3}, large}) {
    Messages messages(two_teams(), {{0, 1, count}, {1, 0, count}, {0, 1, 7}});
    PlainCall later(two_teams(), {.count = count, .recv_home = Home::mixed});
    skew(0);
    messages.enqueue_one_by_one();
    later.enqueue();
    EXPECT_TRUE(messages.is_exact());
    EXPECT_TRUE(later.is_exact());
  }
}

TEST(Messages, NeedNoOtherRank) {
  NEEDS_PEERS();
  Messages messages(world(), {{0, 1, large}, {1, 0, 4}});
  if (rank() < 2) messages.enqueue();
  EXPECT_TRUE(messages.is_exact());
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Messages, AGroupsRecvMayDependOnItsOwnSendThroughOtherRanks) {
  NEEDS_PEERS();
  for (const Home home : all_homes) {
    Messages messages(two_teams(), ring(ranks(), large), home, home);
    if (rank() == 0) {
      weft::group([&] {
        messages.recv(ranks() - 1);
        messages.send(0);
      });
    } else {
      messages.enqueue_one_by_one();
    }
    EXPECT_TRUE(messages.is_exact());
  }
}

TEST(Messages, AsManyAsAGroupMayHold) {
  std::vector<Message> list;
  for (int i = 0; i < 4096 / 2; ++i) {
    for (int from = 0; from < ranks(); ++from) list.push_back({from, (from + i) % ranks(), i % 50});
  }
  expect_delivered({world(), list});
}

TEST(Messages, RandomPairsCountsTypesAlignmentsAndBuffers) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(world(), seed);
    const auto anyone = [&] { return static_cast<int>(chance.shared.between(0, ranks() - 1)); };
    const auto shift = [&] { return chance.shared.pick<Index>({0, 0, 1, 4, 24}); };
    std::vector<Message> list(chance.shared.between(1, 5L * ranks()));
    for (Message& message : list) {
      message = {anyone(), anyone(), chance.count(60'000), chance.type(), shift(), shift()};
    }
    expect_delivered({seed % 2 == 0 ? world() : two_teams(), list, chance.home(), chance.home()});
  }
}

}  // namespace
}  // namespace test
