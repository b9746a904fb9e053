#include <gtest/gtest.h>

#include "src/deadlock.hpp"
#include "src/roll_call.hpp"
#include "src/text.hpp"
#include "transport/dial.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using namespace weft;

Answer::Outcome call(const Door::Card& card, bool by_tcp, const News& news = {}) {
  Dial dial(card, !by_tcp, {{}, 0, 0, false, news});
  Dial::complete({&dial, 1}, card.remote_count > 1 ? 5s : 200ms);
  return dial.answer().outcome;
}

TEST(Door, AnswersOnlyThoseWithThePasswordAndIsSeenToHaveGone) {
  auto door = std::make_unique<Door>(2, "lo");
  Door::Card card = door->card();
  // A first address that never answers.
  card.remote = {stream_socket::own_addresses("lo").at(0), card.remote[0]};
  card.remote_count = 2;
  const Descriptor mute = stream_socket::listen(card.remote[0]);
  std::vector<Descriptor> strangers;
  for (std::size_t i = 0; i < 80; ++i) {
    strangers.push_back(stream_socket::begin_connecting(i % 2 == 0 ? card.local : card.remote[1]));
    stream_socket::send(strangers.back(), std::vector<std::byte>(i < 70 ? i % 4 : 50'000),
                        deadline_after(1s));
  }
  EXPECT_EQ(call(card, true), Answer::given);
  EXPECT_EQ(call(card, false), Answer::given);

  Door::Card guessed = door->card();
  guessed.remote_count = 1;
  guessed.password[0] ^= 1;
  for (const bool by_tcp : {false, true})
    EXPECT_EQ(call(guessed, by_tcp, {.dead = 1}), Answer::silent);
  EXPECT_EQ(door->heard().dead, -1);
  EXPECT_EQ(call(card, true, {.dead = 1}), Answer::given);
  EXPECT_EQ(door->heard().dead, 1);
  door.reset();
  for (const bool by_tcp : {false, true}) EXPECT_EQ(call(guessed, by_tcp), Answer::gone);
}

Activity waiting(Activity::Kind kind, std::string_view call, int peer) {
  Activity activity{.kind = kind, .call = Text<160>(call)};
  activity.blockers = activity.awaited.set(peer);
  return activity;
}

TEST(RollCall, NamesTheRootOfAChainAndGroupsRanksByCall) {
  Answers answers;
  for (int rank = 0; rank < 3; ++rank) {
    answers[rank] = {Answer::given, {waiting(Activity::collective, "barrier()", rank + 1)}};
  }
  answers[3] = {};
  answers[4] = {Answer::given, {{.call = Text<160>("gather(1 fp32)")}}};
  EXPECT_EQ(ranks_in(holding_up(0, answers)), std::vector{3});
  EXPECT_EQ(side_by_side(answers, [](int rank) { return concat("name ", rank); }),
            "\n  ranks 0-2: in barrier(), waiting for rank 3"
            "\n  name 3: no answer; frozen, or out of reach"
            "\n  name 4: last called gather(1 fp32)");
}

/// Rank 0 waits in a message for rank 1, on another host, which waits in a collective for it.
struct TwoWaits final : Hotline {
  void answer_with(Reporter /*reporter*/) override {}
  void post(const Regrouping& /*regrouping*/) override {}
  [[nodiscard]] News heard() const override { return {}; }
  std::vector<int> take_cut_lines() override { return {}; }
  [[nodiscard]] std::function<bool()> watch_for_the_end_of(std::span<const int>) const override {
    return {};
  }
  Answers ask(std::span<const Question> questions, std::chrono::milliseconds,
              const News&) override {
    for (Activity& activity : ranks) ++activity.pulse;
    twist(ranks[1]);
    Answers answers;
    for (const auto& [rank, about] : questions) answers[rank] = {Answer::given, {ranks.at(rank)}};
    return answers;
  }

  bool is_found_to_be_stuck() {
    ranks[0].account.started = {0, 0, 1, 0};
    ranks[1].account.started = {1, 0, 0, 0};
    const Hosts hosts(std::array{0, 1});
    DeadlockHunt hunt(*this, hosts, 0, false);
    const auto since = DeadlockHunt::Clock::now() - 1s;
    for (int tick = 0; tick < 12; ++tick, std::this_thread::sleep_for(30ms)) {
      if (hunt.step(ranks[0], since) == 1) return true;
    }
    return false;
  }

  std::function<void(Activity&)> twist;
  std::array<Activity, 2> ranks{waiting(Activity::messages, "recv", 1),
                                waiting(Activity::collective, "barrier", 0)};
};

TEST(DeadlockHunt, TakesNoSlowRankOrSlowNetworkForStuck) {
  const auto is_stuck = [](const std::function<void(Activity&)>& twist) {
    TwoWaits waits;
    waits.twist = twist;
    return waits.is_found_to_be_stuck();
  };
  EXPECT_TRUE(is_stuck([](Activity&) {}));
  EXPECT_FALSE(is_stuck([](Activity& not_running) { not_running.pulse = 0; }));
  EXPECT_FALSE(is_stuck([](Activity& advancing) { ++advancing.epoch; }));
  EXPECT_FALSE(is_stuck([](Activity& has_sent) { has_sent.account.started[3] = 1; }));
}

}  // namespace
}  // namespace test
