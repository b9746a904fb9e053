#include <list>

#include "tests/support/errors.hpp"
#include "tests/support/messages.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/uneven_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

std::list<PlainCall> random_calls(weft::Communicator& comm, int seed, int calls, Index largest) {
  Chance chance(comm, seed);
  std::list<PlainCall> list;
  for (int i = 0; i < calls; ++i) list.emplace_back(comm, random_case(chance, largest));
  return list;
}

void enqueue(std::list<PlainCall>& calls, weft::Stream stream = {}) {
  for (PlainCall& call : calls) call.enqueue(stream);
}

void expect_exact(std::list<PlainCall>& calls, weft::Stream stream = {}) {
  for (PlainCall& call : calls) EXPECT_TRUE(call.is_exact(stream));
}

TEST(Groups, OnlyTheOutermostEndStartsTheCalls) {
  PlainCall inner(world(), {.count = 10});
  PlainCall outer(world(), {.collective = Plain::all_gather, .count = 3});
  weft::group([&] {
    weft::group([] {});
    weft::group([&] { inner.enqueue(); });
    EXPECT_TRUE(inner.is_untouched());
    outer.enqueue();
  });
  EXPECT_TRUE(inner.is_exact());
  EXPECT_TRUE(outer.is_exact());
}

TEST(Groups, CancellingForgetsTheInnermostGroupsCalls) {
  PlainCall kept(world(), {.count = 10});
  PlainCall dropped(world(), {.count = 20});
  Messages unsent(world(), ring(ranks(), 4));
  weft::group([&] {
    kept.enqueue();
    weft::group_start();
    if (rank() == 0) {
      dropped.enqueue();
      unsent.enqueue();
    }
    weft::group_cancel();
  });
  EXPECT_TRUE(kept.is_exact());
  EXPECT_TRUE(dropped.is_untouched());
  unsent.refill();
  unsent.enqueue();
  EXPECT_TRUE(unsent.is_exact());
}

TEST(Groups, NothingOfAGroupThatThrowsIsStarted) {
  PlainCall call(world(), {.count = 10});
  const Guarded data(world(), 4, Home::local);
  const auto refuses_after_call = [&](std::string_view phrase, int peer) {
    return refuses(phrase, [&] {
      weft::group([&] {
        call.enqueue();
        weft::send(data.data(), 1, weft::Type::fp32, peer, world());
      });
    });
  };
  EXPECT_TRUE(refuses_after_call("peer is", ranks()));
  EXPECT_TRUE(refuses_after_call("itself", rank()));
  EXPECT_TRUE(call.is_untouched());
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

TEST(Groups, AHundredSmallCollectives) {
  auto calls = random_calls(world(), 1, 100, 40);
  for (int turn = 0; turn < 2; ++turn) {
    for (PlainCall& call : calls) call.refill();
    skew(turn);
    weft::group([&] { enqueue(calls); });
    expect_exact(calls);
  }
}

TEST(Groups, SmallAndLargeCollectivesAmongMessages) {
  for (weft::Communicator* comm : {&world(), &two_teams()}) {
    auto small = random_calls(*comm, 2, 10, 40);
    auto mixed = random_calls(*comm, 3, 10, 50'000);
    PlainCall large(*comm, {.count = 700'001, .send_home = Home::local, .recv_home = Home::mixed});
    PlainCall strided(*comm, {.collective = Plain::all_gather,
                              .strided = Strided{{9, 20}, weft::Axis::columns, 1, 2}});
    Messages messages(*comm, ring(ranks(), 300'000));
    UnevenCall uneven(*comm, {.largest = 5000});
    skew(next_call());
    weft::group([&] {
      // A message's ends lie on either side of collectives.
      messages.recv((rank() + ranks() - 1) % ranks());
      enqueue(small);
      large.enqueue();
      weft::barrier(*comm);
      messages.send(rank());
      uneven.enqueue();
      strided.enqueue();
      enqueue(mixed);
    });
    for (auto* calls : {&small, &mixed}) expect_exact(*calls);
    for (PlainCall* call : {&large, &strided}) EXPECT_TRUE(call->is_exact());
    EXPECT_TRUE(messages.is_exact());
    EXPECT_TRUE(uneven.is_exact());
  }
}

TEST(Groups, TwoCommunicatorsAndTwoStreams) {
  const std::array streams{world().create_stream(), world().create_stream()};
  for (weft::Communicator* second : {&world(), &two_teams()}) {
    for (const weft::Stream other : {streams[0], streams[1]}) {
      auto calls = random_calls(world(), 4, 5, 20'000);
      auto other_calls = random_calls(*second, 5, 5, 20'000);
      Messages messages(world(), ring(ranks(), 100'000));
      Messages other_messages(*second, ring(ranks(), 9));
      skew(next_call());
      weft::group([&] {
        messages.enqueue(streams[0]);
        enqueue(other_calls, other);
        enqueue(calls, streams[0]);
        other_messages.enqueue(other);
      });
      // The second stream alone must be enough to wait for its own calls.
      EXPECT_TRUE(other_messages.is_exact(other));
      expect_exact(other_calls, other);
      EXPECT_TRUE(messages.is_exact(streams[0]));
      expect_exact(calls, streams[0]);
    }
  }
}

}  // namespace
}  // namespace test
