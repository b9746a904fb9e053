#include <array>
#include <future>
#include <thread>
#include <utility>

#include "tests/nccl/ranks.hpp"
#include "tests/support/leftovers.hpp"

namespace test {
namespace {

/// An all-reduce on a thread of its own, since on the CPU the call itself waits.
std::future<Result> start_alone(const Rank& self, std::size_t count = 8) {
  int* data = poisoned(count).data();
  auto call = std::async(std::launch::async, ncclAllReduce, data, data, count, DataType::int32,
                         RedOp::sum, self.comm, self.stream);
  if (on_gpu()) call.wait();
  std::this_thread::sleep_for(50ms);
  return call;
}

void expect_quick(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  EXPECT_LT(std::chrono::steady_clock::now() - start, 1s);
}

void abort(Rank& rank) { EXPECT_OK(ncclCommAbort(std::exchange(rank.comm, nullptr))); }

TEST(Abort, EndsTheWaitsOfTwoStrandedCommunicatorsInTurnOrInAGroup) {
  for (const bool grouped : {false, true}) {
    const std::array pairs{init_all(2), init_all(2)};
    std::array calls{start_alone(*pairs[0][0]), start_alone(*pairs[1][0])};
    Comm* const stale = pairs[0][0]->comm;
    EXPECT_OK(state_after(Result::in_progress, stale));
    if (grouped) ncclGroupStart();
    for (const Ranks& pair : pairs) expect_quick([&] { abort(*pair[0]); });
    if (grouped) expect_quick([] { EXPECT_OK(ncclGroupEnd()); });
    for (auto& call : calls)
      EXPECT_EQ(call.get(), on_gpu() ? Result::success : Result::invalid_usage);
    for (const Ranks& pair : pairs) pair[0]->wait();
    EXPECT_TRUE(refused(ncclCommAbort(stale), "has been destroyed"));
  }
}

TEST(Abort, EndsAnInitWhosePeerIsLate) {
  init_all(1);
  const Leftovers leftovers;
  const weft::UniqueId id = new_id();
  Comm* early = nullptr;
  // A group hands the handle over before the wait begins.
  std::promise<void> has_handle;
  auto init = std::async(std::launch::async, [&] {
    ncclGroupStart();
    ncclCommInitRank(&early, 2, id, 0);
    has_handle.set_value();
    return ncclGroupEnd();
  });
  has_handle.get_future().wait();
  EXPECT_EQ(init.wait_for(100ms), std::future_status::timeout);
  expect_quick([&] { EXPECT_OK(ncclCommAbort(early)); });
  EXPECT_TRUE(gives(init.get(), Result::invalid_usage, "aborted"));

  Comm* late = nullptr;
  EXPECT_OK(ncclCommInitRank(&late, 2, id, 1));
  EXPECT_OK(ncclCommDestroy(late));
  EXPECT_TRUE(leftovers.none());
}

TEST(Abort, RevokeKeepsTheHandle) {
  const Ranks pair = init_all(2);
  auto call = start_alone(*pair[0]);
  EXPECT_OK(ncclCommRevoke(pair[0]->comm, 0));
  call.wait();
  pair[0]->wait();
  EXPECT_OK(state_after(Result::in_progress, pair[0]->comm));
  EXPECT_EQ(ncclTeamWorld(pair[0]->comm).size, 2);
  EXPECT_TRUE(gives(start_alone(*pair[0]).get(), Result::invalid_usage, "revoked"));
}

TEST(Abort, SurvivorsShrinkAParentThatHasFailedIsStuckOrIsRevoked) {
  enum class Parent { failed, stuck, revoked };
  for (const Parent state : {Parent::failed, Parent::stuck, Parent::revoked}) {
    Ranks ranks = init_all(3);
    const auto lost = std::move(ranks[1]);
    ranks.erase(ranks.begin() + 1);
    const auto call = start_alone(*ranks[0]);
    if (state == Parent::failed) {
      abort(*lost);
      EXPECT_EQ(state_after(Result::success, ranks[0]->comm), Result::remote_error);
    }
    on_each(ranks, [&](const Rank& self) {
      if (state == Parent::revoked) {
        EXPECT_OK(ncclCommRevoke(self.comm, 0));
      }
      Comm* made = nullptr;
      const int flags = state == Parent::stuck ? shrink_after_abort : 0;
      EXPECT_OK(ncclCommShrink(self.comm, &lost->rank, 1, &made, nullptr, flags));
      const Rank child(made);
      EXPECT_EQ(child.rank, self.rank / 2);
      child.expect_sum(1);
    });
    call.wait();
  }
}

TEST(Abort, ARevokedParentMayBeSplit) {
  const Ranks ranks = init_all(3);
  const auto call = start_alone(*ranks[0]);
  on_each(ranks, [&](const Rank& self) {
    EXPECT_OK(ncclCommRevoke(self.comm, 0));
    Comm* made = nullptr;
    EXPECT_OK(ncclCommSplit(self.comm, self.rank == 1 ? no_colour : 0, 0, &made, nullptr));
    if (self.rank == 1) return;
    const Rank child(made);
    EXPECT_EQ(child.size, 2);
    child.expect_sum(1);
  });
  call.wait();
}

TEST(AsyncError, NamesAPeerThatHasLeftAndGoesOnHoldingTheStream) {
  const Ranks pair = init_all(2);
  auto call = start_alone(*pair[0]);
  abort(*pair[1]);
  EXPECT_TRUE(
      gives(state_after(Result::success, pair[0]->comm), Result::remote_error, "rank 1 (pid"));
  EXPECT_EQ(call.get(), on_gpu() ? Result::success : Result::remote_error);
  // Past the time at which Weft itself would end the process.
  std::this_thread::sleep_for(on_gpu() ? 10'500ms : 0ms);
  EXPECT_EQ(pair[0]->idle(), !on_gpu());
  abort(*pair[0]);
  pair[0]->wait();
}

TEST(AsyncError, NamesCallsThatDisagree) {
  const Ranks pair = init_all(2);
  const std::array calls{start_alone(*pair[0], 8), start_alone(*pair[1], 9)};
  // The first to notice leaves, which may be all that the other sees.
  const std::array states{state_after(Result::success, pair[0]->comm),
                          state_after(Result::success, pair[1]->comm)};
  const Rank& first = *pair[states[0] == Result::invalid_usage ? 0 : 1];
  EXPECT_TRUE(
      gives(state_after(Result::success, first.comm), Result::invalid_usage, "met another call"));
}

}  // namespace
}  // namespace test
