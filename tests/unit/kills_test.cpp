// Ranks are killed at random moments. They are processes on the CPU, where that harms nobody else.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "tests/support/data.hpp"
#include "tests/support/forks.hpp"
#include "tests/support/leftovers.hpp"
#include "weft/weft.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

constexpr Index largest = 200'000;

enum Verdict { lost_its_peer, wrong_result, other_error };

/// Makes random calls, and checks each that returns.
class Rank {
 public:
  Rank(weft::Communicator& comm, int seed) : comm_(comm), dice_(seed) {}

  bool next_call_is_right() {
    ++call_;
    const Index count = dice_.between(1, dice_.pick<Index>({10, 3000, largest}));
    float* const in = (dice_.one_in(2) ? heap_ : ordinary_).data();
    float* const out = (dice_.one_in(2) ? heap_ : ordinary_).data() + largest;
    for (Index i = 0; i < count; ++i) in[i] = value(comm_.rank(), i);
    const int ranks = comm_.size();
    const int left = (comm_.rank() + ranks - 1) % ranks;
    switch (dice_.between(0, 3)) {
      case 0:
        weft::all_reduce(in, out, count, weft::Op::sum, comm_);
        return holds(out, count, [&](Index i) { return sum(i); });
      case 1:
        weft::all_gather(in, out, count, comm_);
        return holds(out, count * ranks, [&](Index i) { return value(i / count, i % count); });
      case 2:
        weft::group([&] {
          weft::send(in, count, (comm_.rank() + 1) % ranks, comm_);
          weft::recv(out, count, left, comm_);
        });
        return holds(out, count, [&](Index i) { return value(left, i); });
      default:
        const std::vector<weft::bf16> column(in, in + count);
        const weft::bf16 one(1.0F);
        weft::gemm_all_reduce({.a = weft::matrix(&one, 1, 1),
                               .b = weft::matrix(column.data(), 1, count),
                               .out = weft::matrix(out, 1, count)},
                              comm_);
        return holds(out, count, [&](Index i) { return sum(i); });
    }
  }

 private:
  [[nodiscard]] float value(Index rank, Index i) const {
    return static_cast<float>(small_integer(hash(call_, rank, i), 99));
  }

  [[nodiscard]] float sum(Index i) const {
    float total = 0;
    for (int rank = 0; rank < comm_.size(); ++rank) total += value(rank, i);
    return total;
  }

  template <class Expected>
  static bool holds(const float* got, Index count, const Expected& expected) {
    for (Index i = 0; i < count; ++i) {
      if (got[i] != expected(i)) return false;
    }
    return true;
  }

  weft::Communicator& comm_;
  Dice dice_;
  int call_ = 0;
  weft::Buffer<float> heap_ = comm_.allocate<float>((1 + comm_.size()) * largest);
  weft::Buffer<float> ordinary_ = comm_.allocate_local<float>(heap_.size());
};

/// The victim dies `delay` after it has connected, so also in the middle of an allocation.
Verdict run_rank(const weft::UniqueId& id, int rank, int ranks, int seed,
                 std::optional<std::chrono::microseconds> delay) try {
  weft::Options options{.backend = weft::Backend::cpu, .timeout = 30s, .teams = 1 + seed % 2};
#ifdef WEFT_WITH_UCX
  options.interfaces = "lo";
  if (seed % 4 >= 2) options.host_id = std::to_string(rank % 2);
#endif
  weft::Communicator comm = weft::connect(id, rank, ranks, options);
  if (delay) {
    std::thread([sleep = *delay] {
      std::this_thread::sleep_for(sleep);
      std::raise(SIGKILL);
    }).detach();
  }
  for (Rank own(comm, seed); own.next_call_is_right();) {
  }
  return wrong_result;
} catch (const weft::Error& error) {
  if (error.code() == weft::ErrorCode::peer_lost) return lost_its_peer;
  std::fprintf(stderr, "%s\n", error.what());
  return other_error;
}

TEST(Kills, SurvivorsGetAnErrorAndNeverAWrongResult) {
  const Leftovers leftovers;
  for (int seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const auto ranks = static_cast<int>(dice.between(2, 4));
    const Index victim = dice.between(0, ranks - 1);
    const std::chrono::microseconds delay(dice.between(0, dice.pick({300, 40'000})));
    const std::vector<pid_t> children = fork_ranks(ranks, [&](const weft::UniqueId& id, int rank) {
      return run_rank(id, rank, ranks, seed, rank == victim ? std::optional(delay) : std::nullopt);
    });
    ASSERT_EQ(std::ranges::count(children, -1), 0);
    for (int rank = 0; rank < ranks; ++rank) {
      EXPECT_EQ(status_of(children[rank]),
                rank == victim ? W_EXITCODE(0, SIGKILL) : W_EXITCODE(lost_its_peer, 0))
          << "seed " << seed << ", rank " << rank;
    }
    ASSERT_TRUE(leftovers.none());
  }
}

}  // namespace
}  // namespace test
