#include <cmath>
#include <limits>
#include <list>

#include "src/state.hpp"
#include "tests/support/plain_case.hpp"
#include "tests/support/test_matrix.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

void expect_exact(weft::Communicator& comm, const PlainCase& c) {
  PlainCall call(comm, c);
  skew(next_call());
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

PlainCase random_case(Dice& shared, Dice& own, Index largest) {
  const auto home = [&] { return shared.pick({Home::heap, Home::heap, Home::local, Home::mixed}); };
  const auto shift = [&] { return own.one_in(2L * ranks()) ? own.between(1, 70) : 0; };
  const Index multiple = shared.pick<Index>({1, 64});
  return {.collective = shared.pick({Plain::all_reduce, Plain::all_gather, Plain::all_to_all}),
          .count = shared.between(0, shared.pick({Index{9}, largest / 30, largest}) / multiple) *
                   multiple,
          .type = static_cast<weft::Type>(shared.between(0, 9)),
          .op = static_cast<weft::Op>(shared.between(0, 3)),
          .send_home = home(),
          .recv_home = home(),
          .send_shift = shift(),
          .recv_shift = shift()};
}

TEST(AllReduce, EveryTypeAndOperation) {
  for (int type = 0; type < 10; ++type) {
    for (int op = 0; op < 4; ++op) {
      expect_exact(world(), {.count = 1000 + 24 * (op % 2),
                             .type = static_cast<weft::Type>(type),
                             .op = static_cast<weft::Op>(op)});
    }
  }
}

TEST(AllReduce, NanWinsAMinOrAMax) {
  for (const weft::Op op : {weft::Op::min, weft::Op::max}) {
    TestMatrix values(world(), {1, ranks()}, weft::Type::fp32);
    values.fill([](Index, Index i) {
      return i == rank() ? std::numeric_limits<double>::quiet_NaN() : rank();
    });
    auto* data = static_cast<float*>(values.view().data);
    weft::all_reduce(data, data, ranks(), op, world());
    std::vector<float> got(ranks());
    weft::copy(data, got.data(), got.size(), world());
    world().synchronize();
    for (const float value : got) EXPECT_TRUE(std::isnan(value));
  }
}

TEST(Collectives, ManyChunksOnEveryKindOfBuffer) {
  for (const Plain collective : {Plain::all_reduce, Plain::all_gather, Plain::all_to_all}) {
    const Index count = collective == Plain::all_reduce ? 200'000L * ranks() : 200'003;
    for (const Home home : {Home::heap, Home::local, Home::mixed}) {
      expect_exact(two_teams(), {collective, count, weft::Type::bf16, weft::Op::sum, home, home});
    }
  }
}

TEST(Collectives, RandomCountsTypesAlignmentsAndBuffers) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice shared(hash(seed, ranks()));
    Dice own(hash(seed, ranks(), rank()));
    PlainCase c = random_case(shared, own, 60'000);
    c.in_place = c.collective != Plain::all_to_all && own.one_in(3);
    expect_exact(seed % 2 == 0 ? world() : two_teams(), c);
  }
}

/// Calls of all kinds and sizes follow each other with no wait, a different rank late for each,
/// and each input is overwritten straight after its call.
void expect_exact_back_to_back(weft::Communicator& comm, int seed) {
  constexpr Index largest = 20'000;
  Dice shared(seed);
  Dice own(hash(seed, rank()));
  const Guarded junk(comm, largest * 8 * ranks(), Home::local);
  std::list<PlainCall> calls;
  for (int i = 0; i < 40; ++i) calls.emplace_back(comm, random_case(shared, own, largest));
  for (PlainCall& call : calls) {
    skew(next_call());
    call.enqueue();
    call.spoil_input(junk.data());
  }
  for (PlainCall& call : calls) EXPECT_TRUE(call.is_exact());
}

TEST(Collectives, BackToBackWithInputsReusedAtOnce) { expect_exact_back_to_back(world(), 1); }

TEST(Collectives, RoundNumbersWrapAround) {
  for (const std::uint32_t start : {(1U << 31) - 20, 0U - 20}) {
    weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
    for (int team = 0; team < comm.teams(); ++team) {
      const weft::device::HeapAddress round{0, weft::device::Mailboxes::counters_offset(team)};
      weft::copy_bytes(&start, comm.state().segments.translate(round, rank()), sizeof(start), comm);
    }
    expect_exact_back_to_back(comm, 2);
  }
}

TEST(Barrier, ShowsEachRankWhatItsPeersStoredBefore) {
  const auto inbox = world().allocate<int>(1);
  for (int turn = 0; turn < 50; ++turn) {
    skew(turn);
    const int sent = 100 * turn + rank();
    int received = -1;
    weft::copy(&sent, world().peer_pointer(inbox.data(), (rank() + 1) % ranks()), 1, world());
    weft::barrier(world());
    weft::copy(inbox.data(), &received, 1, world());
    weft::barrier(world());
    world().synchronize();
    EXPECT_EQ(received, 100 * turn + (rank() + ranks() - 1) % ranks());
  }
}

}  // namespace
}  // namespace test
