#include "tests/support/trials.hpp"
#include "tests/support/uneven_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

void expect_exact(weft::Communicator& comm, const UnevenCase& c) {
  UnevenCall call(comm, c);
  skew(next_call());
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

TEST(Uneven, EveryFormFromNothingToManyRounds) {
  for (const Index largest : {0, 5, 150'000}) {
    for (const bool gathers : {false, true}) {
      for (const bool on_device : {false, true}) {
        for (const bool with_offsets : {false, true}) {
          expect_exact(two_teams(), {.gathers = gathers,
                                     .largest = largest,
                                     .on_device = on_device,
                                     .with_offsets = with_offsets});
        }
      }
    }
  }
}

TEST(Uneven, RandomCountsTypesAndBuffers) {
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Chance chance(world(), seed);
    expect_exact(seed % 2 == 0 ? world() : two_teams(), {.gathers = chance.shared.one_in(2),
                                                         .largest = chance.count(30'000),
                                                         .type = chance.type(),
                                                         .send_home = chance.home(),
                                                         .recv_home = chance.home(),
                                                         .on_device = chance.shared.one_in(2),
                                                         .with_offsets = chance.own.one_in(2),
                                                         .in_place = chance.own.one_in(3)});
  }
}

TEST(Uneven, DeviceCountsAreReadWhenTheOperationRuns) {
  for (const bool gathers : {false, true}) {
    UnevenCall call(world(),
                    {.gathers = gathers, .largest = 3000, .on_device = true, .with_offsets = true});
    weft::group([&] {
      call.enqueue();
      call.refill();
    });
    EXPECT_TRUE(call.is_exact());
  }
}

}  // namespace
}  // namespace test
