// These reach into a communicator, to run what the plan would not choose or would take days to
// meet.

#include <chrono>
#include <cstddef>
#include <thread>

#include "bench/soak.hpp"
#include "src/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/messages.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::device::Counters;
using weft::device::LinkEnd;

constexpr double never = 1e12;
constexpr weft::LinkFigures one_shot_packets{1, never, never, 1};

template <class T>
void poke(weft::Communicator& comm, std::byte* place, const T& value) {
  weft::copy_bytes(&value, place, sizeof(T), comm);
  comm.synchronize();
}

void meet() {
  weft::barrier(world());
  world().synchronize();
}

void set_counters(weft::Communicator& comm, std::uint32_t value) {
  const weft::device::Peers& peers = comm.state().peers;
  comm.synchronize();
  meet();
  for (int team = 0; team < comm.teams(); ++team) {
    poke(comm, peers.home + weft::device::Mailboxes::counters_offset(team), Counters{value, value});
    for (int peer = 0; peer < peers.size; ++peer) {
      poke(comm, peers.mailbox + peers.mailboxes.link_offset(team, peer),
           LinkEnd{{}, value, {value, value}});
    }
  }
  meet();
}

TEST(Protocols, EachIsExactAtSizesThatItWouldNotGet) {
  const std::array<weft::LinkFigures, 6> models{
      one_shot_packets,       {0, never, 1, 1},  // Packets, in two shots.
      {never, 1, 1, never},                      // Staged, in one.
      {never, 0, 1, 1},                          // Staged, in two.
      {0, 1, 1 / never, 1e9},                    // Direct, in one and by loads.
      {0, 0, 1 / never, 1}};                     // Direct, in two and by stores.
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 3});
  int seed = 0;
  for (const weft::LinkFigures& model : models) {
    comm.state().machine.links = model;
    for (int trial = 0; trial < 40; ++trial) {
      SCOPED_TRACE(++seed);
      Chance chance(comm, seed);
      PlainCase c = random_case(chance, 3000);
      if (trial % 3 == 0) {
        c.collective = all_strided.at(trial / 3 % all_strided.size());
        c.strided = {{chance.shared.between(1, 50), chance.shared.between(1, 40)},
                     chance.shared.pick({weft::Axis::rows, weft::Axis::columns}),
                     chance.own.between(0, 1) * 16,
                     chance.own.between(0, 1) * 16};
      }
      expect_exact(comm, c);
    }
  }
}

TEST(Protocols, OnSeparateDevicesTheRootOfALargeReduceTakesMoreThanItsShare) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 3});
  comm.state().machine.one_device = false;
  comm.state().machine.links = {0, 0, 1 / never, 1};
  for (const Home home : all_homes) {
    expect_exact(comm, {.collective = Plain::reduce,
                        .count = 1'100'003,
                        .send_home = home,
                        .recv_home = home,
                        .in_place = home == Home::heap,
                        .root = ranks() / 2});
  }
}

TEST(Protocols, CountersWrapAround) {
  for (const std::uint32_t start : {(1U << 31) - 20, 0U - 20}) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
    set_counters(comm, start);
    Chance chance(comm, 1);
    std::vector<PlainCase> cases;
    std::vector<Message> list;
    for (int i = 0; i < 50; ++i) {
      cases.push_back(random_case(chance, i % 4 == 0 ? 40'000 : 10));
      for (const Message& one : ring(ranks(), i % 8 == 0 ? 50'000 : i % 20)) list.push_back(one);
    }
    expect_exact_back_to_back(comm, cases);
    Messages messages(comm, list);
    messages.enqueue();
    EXPECT_TRUE(messages.is_exact());

    weft::Communicator other = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
    set_counters(other, start - 100);
    EXPECT_EQ(bench::Soak(other, start, 64 << 10).run(ranks() <= 3 && on_one_host() ? 1000 : 200),
              0);
  }
}

TEST(Protocols, NoPacketOutlivesItsStamp) {
  NEEDS_ONE_HOST();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 1});
  comm.state().machine.links = one_shot_packets;
  const weft::device::Mailboxes& layout = comm.state().peers.mailboxes;
  const auto exchange = [&](Index count) {
    expect_exact(comm, {.collective = Plain::all_gather, .count = count});
    Messages messages(comm, ring(ranks(), std::min<Index>(count, 32)));
    messages.enqueue();
    EXPECT_TRUE(messages.is_exact());
    meet();
  };
  const int previous = (rank() + ranks() - 1) % ranks();
  const auto stamped = [&] {
    std::vector<bool> boxes;
    for (const Index box :
         {layout.link_box_offset(0, 1, previous), layout.box_offset(0, 1, previous)}) {
      std::uint64_t word = 0;  // Of a pack that only the long calls reach.
      weft::copy_bytes(comm.state().peers.mailbox + box + (on_gpu() ? 64 : 128), &word,
                       sizeof(word), comm);
      comm.synchronize();
      boxes.push_back(word != 0);
    }
    meet();
    return boxes;
  };
  exchange(200);
  EXPECT_EQ(stamped(), (std::vector{true, ranks() > 1}));
  set_counters(comm, (1U << 31) - 3);
  for (int i = 0; i < 5; ++i) exchange(1);
  EXPECT_EQ(stamped(), (std::vector{false, false}));
}

/// Rank 0 gives up on `call`, and only then does rank 1 make it. Rank 0 has its buffer back by
/// then.
template <class Call>
void expect_late_rank_to_fail(const Call& call) {
  constexpr std::size_t count = 1 << 21;
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = rank() == 0 ? 200ms : 20s});
  const auto buffer = comm.allocate<int>(count * ranks());
  const std::vector<int> mine(buffer.size(), rank() + 1);
  weft::copy(mine.data(), buffer.data(), mine.size(), comm);
  const auto attempt = [&] {
    call(comm, buffer.data(), count);
    comm.synchronize();
  };
  if (rank() == 0) {
    EXPECT_TRUE(fails(weft::ErrorCode::timeout, {"rank 1"}, attempt));
  }
  meet();
  if (rank() == 1) {
    EXPECT_TRUE(fails(weft::ErrorCode::peer_lost, {"rank 0"}, attempt));
  }
  meet();
  std::vector<int> got(buffer.size());
  weft::copy(buffer.data(), got.data(), got.size(), world());
  world().synchronize();
  EXPECT_TRUE(rank() != 0 || got == mine);
}

TEST(Protocols, ALateRankNeitherTrustsNorOverwritesTheBuffersOfAFailedOne) {
  if (ranks() != 2 || !maps(1 - rank())) GTEST_SKIP() << "needs two ranks that map each other";
  expect_late_rank_to_fail([](weft::Communicator& comm, int* data, std::size_t count) {
    rank() == 0 ? weft::send(data, count, 1, comm) : weft::recv(data, count, 0, comm);
  });
  expect_late_rank_to_fail([](weft::Communicator& comm, int* data, std::size_t count) {
    weft::all_reduce(data, data, count, weft::Op::sum, comm);
  });
}

}  // namespace
}  // namespace test
