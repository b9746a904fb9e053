#include <chrono>
#include <thread>

#include <cmath>
#include <limits>

#include "tests/support/test_matrix.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

TEST(Reductions, EveryTypeAndOperation) {
  for (int type = 0; type < weft::type_count; ++type) {
    for (int op = 0; op < weft::op_count; ++op) {
      for (const Index count : {13, 3000 + 72 * (op % 2)}) {
        expect_exact(world(), {.collective = all_reducing.at(count < 100 ? 0 : (type + op) % 3),
                               .count = count,
                               .type = static_cast<weft::Type>(type),
                               .op = static_cast<weft::Op>(op)});
      }
    }
  }
}

TEST(Reductions, EveryFormOfScale) {
  for (int type = 0; type < weft::type_count; ++type) {
    for (int form = 0; form < 4; ++form) {
      // Large inputs in the heap are read by peers, which must apply the owner's scale.
      const bool large = (type + form) % 4 == 0;
      const Plain collective = all_reducing.at((type + form) % 3);
      const Index blocks = collective == Plain::reduce_scatter ? ranks() : 1;
      expect_exact(
          world(),
          {.collective = collective,
           .count = large ? (2 << 20) / size_of(static_cast<weft::Type>(type)) / blocks : 50,
           .type = static_cast<weft::Type>(type),
           .op = weft::Op::premultiplied_sum,
           .scale_on_device = form % 2 == 1,
           .fp32_scale = form / 2 == 1});
    }
  }
}

TEST(Reductions, NanWinsAMinOrAMax) {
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

TEST(Collectives, ManyRoundsOnEveryKindOfBufferInPlaceOrNot) {
  for (const Plain collective : all_plain) {
    for (const Home home : all_homes) {
      for (const bool in_place : {false, true}) {
        expect_exact(two_teams(),
                     {.collective = collective,
                      .count = has_blocks(collective) ? 1'200'000 / ranks() + 3 : 1'200'000,
                      .type = weft::Type::bf16,
                      .send_home = home,
                      .recv_home = home,
                      .in_place = in_place,
                      .root = ranks() - 1});
      }
    }
  }
}

TEST(Collectives, EveryRootWithNullForWhatIsIgnored) {
  for (const Plain collective : all_rooted) {
    for (int root = 0; root < ranks(); ++root) {
      for (const Index count : {3, 5001}) {
        expect_exact(
            world(),
            {.collective = collective, .count = count, .null_if_ignored = true, .root = root});
      }
    }
  }
}

TEST(Collectives, ACountOfZeroTouchesNothing) {
  for (const Plain collective : all_plain) expect_exact(world(), {.collective = collective});
}

TEST(Collectives, RandomCountsTypesAlignmentsAndBuffers) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(world(), seed);
    expect_exact(seed % 2 == 0 ? world() : two_teams(), random_case(chance, 60'000));
  }
}

void expect_exact_back_to_back(weft::Communicator& comm, int seed) {
  Chance chance(comm, seed);
  std::vector<PlainCase> cases(60);
  for (PlainCase& c : cases) c = random_case(chance, 20'000);
  expect_exact_back_to_back(comm, cases);
}

TEST(Collectives, BackToBackWithInputsReusedAtOnce) { expect_exact_back_to_back(world(), 1); }

TEST(Barrier, ShowsEachRankWhatItsPeersStoredBefore) {
  const auto inbox = world().allocate<int>(1);
  const auto nearest_mapped = [](int step) {
    int peer = rank();
    do peer = (peer + ranks() + step) % ranks();
    while (!maps(peer));
    return peer;
  };
  for (int turn = 0; turn < 50; ++turn) {
    skew(turn);
    const int sent = 100 * turn + rank();
    int received = -1;
    weft::copy(&sent, world().peer_pointer(inbox.data(), nearest_mapped(1)), 1, world());
    weft::barrier(world());
    weft::copy(inbox.data(), &received, 1, world());
    weft::barrier(world());
    world().synchronize();
    EXPECT_EQ(received, 100 * turn + nearest_mapped(-1));
  }
}

TEST(Barrier, EndsOnlyOnceTheLastRankHasBegunIt) {
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  for (int late = 0; late < std::min(ranks(), 4); ++late) {
    const int root = ranks() - 1 - late;
    if (rank() == root) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::int64_t begun = now();
    weft::barrier(world());
    world().synchronize();
    const std::int64_t ended = now();
    MPI_Bcast(&begun, 1, MPI_INT64_T, root, MPI_COMM_WORLD);
    EXPECT_GT(ended, begun);
  }
}

}  // namespace
}  // namespace test
