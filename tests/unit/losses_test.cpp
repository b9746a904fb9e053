// Ranks die, freeze, exit and run short, on every path.

#include <sys/resource.h>

#include <fstream>

#include "src/bequest.hpp"
#include "src/identity.hpp"
#include "src/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/forked_job.hpp"
#include "tests/support/leftovers.hpp"
#include "tests/support/summation.hpp"

#ifdef __SANITIZE_ADDRESS__
// A forked rank that exits has lost the threads that held its memory.
const pid_t first_process = getpid();
extern "C" WEFT_API int __lsan_is_turned_off() { return getpid() != first_process ? 1 : 0; }
#endif

namespace test {
namespace {

using namespace std::chrono_literals;
using weft::ErrorCode;

void sum_or_multiply(bool fused, weft::Communicator& comm) {
  const std::vector<weft::bf16> in(64UL * 64);
  std::vector<float> out(in.size());
  const auto operand = weft::matrix(in.data(), 64, 64);
  if (!fused) return weft::all_reduce(out.data(), out.data(), out.size(), weft::Op::sum, comm);
  weft::gemm_all_reduce({.a = operand, .b = operand, .out = weft::matrix(out.data(), 64, 64)},
                        comm);
}

class Losses : public testing::TestWithParam<weft::Path> {};
INSTANTIATE_TEST_SUITE_P(, Losses, testing::ValuesIn(all_paths));

TEST_P(Losses, ADeathBeforeOrDuringACallIsNamedWithinASecond) {
  for (const int variant : {0, 1, 2, 3}) {
    const bool during = variant >= 2;
    ForkedJob job(4, GetParam());
    job.run_connected([&](weft::Communicator& comm) {
      job.meet(4);
      if (comm.rank() == 2) job.die_after(during ? 30ms : 0ms, 2);
      while (!during && !job.has_died(2)) std::this_thread::sleep_for(1ms);
      const std::string name = job.name_of(2) + weft::host_name() + ")";
      EXPECT_TRUE(fails(ErrorCode::peer_lost, {name}, [&] {
        while (true) sum_or_multiply(variant % 2 == 1, comm);
      }));
      EXPECT_LT(job.time_since_death_of(2), 1s);
    });
  }
}

TEST_P(Losses, ADeathReachesRanksThatAreInNoCallThoughAForkedChildLivesOn) {
  ForkedJob job(6, GetParam());
  job.run_connected([&](weft::Communicator& comm) {
    job.meet(6);
    if (comm.rank() == 1 && fork() == 0) {
      job.meet(12);
      _exit(EXIT_SUCCESS);
    }
    if (comm.rank() == 1) job.die(1);
    EXPECT_NE(await_error(comm).find(job.name_of(1)), std::string::npos);
    EXPECT_LT(job.time_since_death_of(1), 1s);
    EXPECT_TRUE(fails(ErrorCode::peer_lost, {"has died"}, [&] { weft::barrier(comm); }));
    job.meet(12);
  });
}

TEST_P(Losses, ARankThatLeavesOrExitsInGoodOrderHasNotDied) {
  ForkedJob job(4, GetParam());
  job.run_connected([&](weft::Communicator& comm) {
    weft::barrier(comm);
    if (comm.rank() == 2) return;
    if (comm.rank() == 3) std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe)
    std::this_thread::sleep_for(400ms);
    int word = comm.rank() + 7;
    comm.rank() == 0 ? weft::send(&word, 1, 1, comm) : weft::recv(&word, 1, 0, comm);
    EXPECT_EQ(word, 7);
  });
}

TEST_P(Losses, SurvivorsGoOnWithoutAFrozenRankWhichMayNotFoundAJobOfItsOwn) {
  ForkedJob job(3, GetParam());
  job.run_connected([&](weft::Communicator& comm) {
    job.meet(3);
    if (comm.rank() == 0) {
      std::raise(SIGSTOP);
      EXPECT_TRUE(
          fails(ErrorCode::peer_lost, {"have gone on"}, [&] { std::ignore = comm.shrink(); }));
      return;
    }
    std::this_thread::sleep_for(50ms);
    const int rank = comm.rank();
    comm = comm.shrink({.timeout = 1s});
    EXPECT_EQ(comm.rank(), rank - 1);
    EXPECT_EQ(comm.size(), 2);
    expect_sums(comm, 0);
    if (rank == 1) kill(job.pid_of(0), SIGCONT);
  });
}

/// Lets the process have little more than it has, for as long as this lives.
class Ration {
 public:
  Ration(int resource, rlim_t limit) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit less{limit, before_.rlim_max};
    EXPECT_EQ(setrlimit(resource, &less), 0);
  }
  Ration(const Ration&) = delete;
  Ration& operator=(const Ration&) = delete;
  ~Ration() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

rlim_t bytes_mapped() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

TEST_P(Losses, OneRankThatRunsOutOfMemoryFailsAllWithItsReason) {
  ForkedJob job(3, GetParam());
  job.run_connected([&](weft::Communicator& comm) {
    std::optional<Ration> ration;
    if (comm.rank() == 1) ration.emplace(RLIMIT_AS, bytes_mapped() + (24 << 20));
    EXPECT_TRUE(fails(ErrorCode::out_of_memory, {"allocate(", "on rank 1: mapping memory"},
                      [&] { std::ignore = comm.allocate<char>(100 << 20); }));
    if (GetParam() != weft::Path::network) {
      EXPECT_TRUE(
          fails(ErrorCode::out_of_memory, {"on rank 1"}, [&] { std::ignore = comm.split(0, 0); }));
    }
    ration.reset();
    expect_sums(comm, 0);
  });
}

TEST(StartUp, ARankThatRunsOutOfDescriptorsAtAnyStepFailsAllWithItsReason) {
  ForkedJob job(3, weft::Path::direct);
  job.run_connected([&](weft::Communicator& comm) {
    const Leftovers leftovers;
    int failures = 0;
    for (bool has_failed = true; std::exchange(has_failed, false); failures += has_failed ? 1 : 0) {
      std::optional<Ration> ration;
      if (comm.rank() == 1)
        ration.emplace(RLIMIT_NOFILE, weft::Descriptor(dup(0)).number() + failures);
      try {
        std::ignore = comm.split(0, 0);
      } catch (const weft::Error& error) {
        ASSERT_TRUE(std::string(error.what()).starts_with("on rank 1: ")) << error.what();
        has_failed = true;
      }
    }
    EXPECT_GT(failures, 5);
    EXPECT_TRUE(leftovers.none());
  });
}

TEST(StartUp, RanksOfAnotherVersionOrBackEndAreRefused) {
  // The peer is an echo, but for the first byte of one message.
  for (const auto& [step, phrase] : {std::pair{0, "rank 1 Weft 1.1"}, {1, "WEFT_BACKEND alike"}}) {
    auto all_gather = [steps_left = step](const void* mine, void* all, std::size_t bytes) mutable {
      auto* const parts = static_cast<std::byte*>(all);
      for (const std::size_t start : {0UL, bytes}) std::memcpy(parts + start, mine, bytes);
      if (steps_left-- == 0) parts[bytes] ^= std::byte{1};
    };
    EXPECT_TRUE(
        refuses(phrase, [&] { weft::connect(all_gather, 0, 2, {.backend = weft::Backend::cpu}); }));
  }
}

TEST(Bequests, MemoryIsKeptUntilTheNeighboursHaveGone) {
  std::vector<weft::Communicator> comms = weft::connect_all(2, {.backend = weft::Backend::cpu});
  auto memory = std::make_shared<int>();
  const std::weak_ptr<int> watch = memory;
  weft::bequeath(std::move(memory),
                 comms[0].state().hotline->watch_for_the_end_of(std::array{0, 1}));
  comms.erase(comms.begin());
  EXPECT_FALSE(watch.expired());
  comms.clear();
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace test
