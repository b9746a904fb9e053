#include "src/identity.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/forks.hpp"
#include "tests/support/leftovers.hpp"
#include "tests/support/summation.hpp"
#include "transport/guest.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;
namespace sockets = weft::stream_socket;

const weft::Options patient{.backend = weft::Backend::cpu, .timeout = 20s};

void join_and_sum(const weft::UniqueId& id, int rank, int size) {
  weft::Communicator comm = weft::connect(id, rank, size, patient);
  EXPECT_EQ(comm.rank(), rank);
  expect_sums(comm, 0);
}

class UniqueId : public testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(leftovers_.none()); }

 private:
  Leftovers leftovers_;
};

TEST_F(UniqueId, RanksArriveInAnyOrderAndUseItUp) {
  const weft::UniqueId id = weft::unique_id();
  on_threads(3, [&](int rank) {
    std::this_thread::sleep_for((2 - rank) * 30ms);
    join_and_sum(id, rank, 3);
  });
  EXPECT_TRUE(refuses("has been used", [&] { weft::connect(id, 0, 3, patient); }));
}

TEST_F(UniqueId, EveryByteOfItCounts) {
  EXPECT_TRUE(refuses("128 bytes", [] { weft::connect(weft::UniqueId{}, 0, 1, patient); }));
  const weft::UniqueId id = weft::unique_id();
  for (std::size_t i = 0; i < sizeof(id); ++i) {
    weft::UniqueId damaged = id;
    damaged.bytes.at(i) ^= std::byte{4};
    EXPECT_TRUE(refuses("128 bytes", [&] { weft::connect(damaged, 0, 1, patient); })) << i;
  }
  EXPECT_TRUE(refuses("rank is 1", [&] { weft::connect(id, 1, 1, patient); }));
  join_and_sum(id, 0, 1);
}

TEST_F(UniqueId, CallersWithoutTheSecretAreDropped) {
  const weft::UniqueId id = weft::unique_id({.interfaces = "lo"});
  const weft::Invitation invitation = weft::decode(id);
  std::vector<weft::Descriptor> strangers;
  const auto call = [&]() -> weft::Descriptor& {
    const bool by_tcp = strangers.size() % 2 == 0;
    return strangers.emplace_back(sockets::begin_connecting(by_tcp ? invitation.addresses.at(0)
                                                                   : invitation.local_address()));
  };
  for (int silent = 0; silent < 200; ++silent) ASSERT_TRUE(call().valid());
  for (const std::size_t bytes : {3UL, 3UL, sizeof(weft::Request), 50'000UL, 50'000UL}) {
    sockets::send(call(), std::vector<std::byte>(bytes), weft::deadline_after(1s));
  }
  weft::Invitation guessed = invitation;
  guessed.password[1] ^= 1;
  EXPECT_TRUE(refuses("nobody serves", [&] { weft::connect(encode(guessed), 0, 2, patient); }));

  on_threads(2, [&](int rank) { join_and_sum(id, rank, 2); });
  for (const weft::Descriptor& stranger : strangers) {
    std::array<std::byte, 100> heard{};
    std::size_t bytes = 0;
    while (const auto more = sockets::receive_some(stranger, heard)) bytes += *more;
    EXPECT_LE(bytes, sizeof(invitation.greeting));
  }
}

TEST_F(UniqueId, AnAddressThatNeverAnswersIsPassedOverOrNamed) {
  sockets::Address mute = sockets::own_addresses("lo").at(0);
  const weft::Descriptor listener = sockets::listen(mute);
  weft::Invitation invitation = weft::decode(weft::unique_id({.interfaces = "lo"}));
  const std::array both{mute, invitation.addresses.at(0)};
  const auto find = [&](std::span<const sockets::Address> addresses) {
    return weft::find_usher(addresses, invitation.greeting, weft::deadline_after(300ms));
  };
  EXPECT_TRUE(find(both).valid());
  EXPECT_TRUE(fails(ErrorCode::timeout, {"127.0.0.1 port"}, [&] { find({&mute, 1}); }));
  join_and_sum(encode(invitation), 0, 1);
}

TEST_F(UniqueId, AnUsherWithoutTheCountersignIsNotBelieved) {
  weft::Invitation invitation = weft::decode(weft::unique_id());
  invitation.countersign[0] ^= 1;
  EXPECT_TRUE(refuses("nobody serves", [&] { weft::connect(encode(invitation), 0, 1, patient); }));
}

TEST_F(UniqueId, RanksThatContradictEachOtherAreAllTold) {
  const weft::UniqueId twice = weft::unique_id();
  const weft::UniqueId uneven = weft::unique_id();
  on_threads(2, [&](int i) {
    EXPECT_TRUE(refuses("they are rank 1", [&] { weft::connect(twice, 1, 3, patient); }));
    EXPECT_TRUE(refuses("size is", [&] { weft::connect(uneven, i, 2 + i, patient); }));
  });
}

TEST_F(UniqueId, OneRanksBadSettingFailsAll) {
  const weft::UniqueId id = weft::unique_id();
  on_threads(2, [&](int rank) {
    EXPECT_TRUE(refuses("on rank 0: teams", [&] {
      weft::connect(id, rank, 2, {.backend = weft::Backend::cpu, .teams = rank});
    }));
  });
}

TEST_F(UniqueId, RanksThatNeverArriveAreNamed) {
  const weft::UniqueId id = weft::unique_id();
  on_threads(2, [&](int i) {
    const weft::Options options{.backend = weft::Backend::cpu, .timeout = i == 0 ? 500ms : 0ms};
    EXPECT_TRUE(fails(ErrorCode::timeout, {"connect: rank 1 and rank 3 did not arrive"},
                      [&] { weft::connect(id, 2 * i, 4, options); }));
  });
}

TEST_F(UniqueId, ARankThatLeavesEarlyIsNamed) {
  const weft::UniqueId id = weft::unique_id();
  const weft::Invitation invitation = weft::decode(id);
  weft::Guest staying(invitation, 0, 2, 20s);
  const auto gather = [](weft::Guest& guest) {
    std::array<int, 3> numbers{};
    guest.all_gather(&numbers[2], numbers.data(), sizeof(int));
  };
  on_threads(2, [&](int rank) {
    weft::Guest leaving(invitation, 1, 2, 20s);
    gather(rank == 0 ? staying : leaving);
  });
  EXPECT_TRUE(fails(ErrorCode::peer_lost, {"rank 1"}, [&] { gather(staying); }));
}

TEST_F(UniqueId, OneThatNobodyUsesExpires) {
  const Leftovers leftovers;
  const weft::UniqueId id = weft::unique_id({.timeout = 1ms});
  EXPECT_TRUE(leftovers.none());
  EXPECT_TRUE(refuses("expired", [&] { weft::connect(id, 0, 1, patient); }));
}

TEST_F(UniqueId, ItsMakerForksTheRanksAndIsNoneItself) {
  const std::uint64_t maker = weft::this_process();
  const weft::UniqueId id = weft::unique_id();
  std::array<pid_t, 2> children{};
  for (int rank = 0; rank < 2; ++rank) {
    children.at(rank) = fork();
    if (children.at(rank) != 0) continue;
    EXPECT_NE(weft::this_process(), maker);
    EXPECT_NO_THROW(join_and_sum(id, rank, 2));
    // The children hold the maker's listener too, which must not keep the id alive.
    EXPECT_TRUE(refuses("has been used", [&] { weft::connect(id, rank, 2, patient); }));
    std::_Exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
}

}  // namespace
}  // namespace test
