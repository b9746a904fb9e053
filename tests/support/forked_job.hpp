#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "tests/support/forks.hpp"

namespace test {

#ifdef WEFT_WITH_UCX
inline constexpr std::array all_paths{weft::Path::direct, weft::Path::host_memory,
                                      weft::Path::network};
#else
inline constexpr std::array all_paths{weft::Path::direct, weft::Path::host_memory};
#endif

/// Ranks that are processes on the CPU, where killing them harms nobody else.
class ForkedJob {
 public:
  using Clock = std::chrono::steady_clock;

  /// Over the network, ranks take turns among two hosts.
  ForkedJob(int ranks, weft::Path path) : ranks_(ranks), path_(path) {}

  [[nodiscard]] weft::Options options(int rank) const {
    weft::Options options{.backend = weft::Backend::cpu, .timeout = std::chrono::seconds(30)};
    options.interfaces = "lo";
    if (path_ == weft::Path::host_memory) options.transport = weft::Transport::host;
    if (path_ == weft::Path::network) options.host_id = std::to_string(rank % 2);
    return options;
  }

  /// Expects each rank to pass its checks, or else to `die`.
  void run(const std::function<void(const weft::UniqueId&, int rank)>& body) {
    const std::vector<pid_t> children = fork_ranks(ranks_, [&](const weft::UniqueId& id, int rank) {
      board_->pids.at(rank) = getpid();
      EXPECT_NO_THROW(body(id, rank)) << "rank " << rank;
      std::fflush(stdout);
      return testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS;
    });
    for (int rank = 0; rank < ranks_; ++rank) {
      const int status = status_of(children[rank]);
      EXPECT_EQ(status, has_died(rank) ? W_EXITCODE(0, SIGKILL) : 0) << "rank " << rank;
    }
  }

  void run_connected(const std::function<void(weft::Communicator&)>& body) {
    run([&](const weft::UniqueId& id, int rank) {
      weft::Communicator comm = weft::connect(id, rank, ranks_, options(rank));
      body(comm);
    });
  }

  /// For a rank's own process.
  void die(int rank) const {
    board_->deaths.at(rank) = Clock::now();
    std::raise(SIGKILL);
  }
  void die_after(std::chrono::microseconds delay, int rank) const {
    std::thread([=, this] {
      std::this_thread::sleep_for(delay);
      die(rank);
    }).detach();
  }

  [[nodiscard]] bool has_died(int rank) const {
    return board_->deaths.at(rank).load() != Clock::time_point{};
  }
  [[nodiscard]] Clock::duration time_since_death_of(int rank) const {
    return Clock::now() - board_->deaths.at(rank).load();
  }
  [[nodiscard]] pid_t pid_of(int rank) const { return board_->pids.at(rank); }
  /// How a message about it begins.
  [[nodiscard]] std::string name_of(int rank) const {
    return "rank " + std::to_string(rank) + " (pid " + std::to_string(pid_of(rank)) + " on ";
  }

  /// Returns once the ranks have made so many such calls in all.
  void meet(int calls) const {
    for (++board_->calls; board_->calls < calls;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

 private:
  /// Shared by all the processes.
  struct Board {
    std::array<std::atomic<pid_t>, 8> pids;
    std::array<std::atomic<Clock::time_point>, 8> deaths;
    std::atomic<int> calls;
  };

  int ranks_;
  weft::Path path_;
  std::shared_ptr<Board> board_{new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Board{},
                                [](Board* board) { munmap(board, sizeof(Board)); }};
};

/// Polls for up to 10 s.
inline std::string await_error(const weft::Communicator& comm) {
  for (int tries = 0; tries < 5000; ++tries) {
    if (const auto error = comm.error()) return error->what();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return "no error";
}

}  // namespace test
