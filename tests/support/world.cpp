#include "tests/support/world.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <iostream>
#include <optional>
#include <thread>

#include "src/state.hpp"

// Open MPI loses memory when it starts and when it ends, so leaks are looked for in between.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define WITH_LEAK_SANITIZER(call) call
#else
#define WITH_LEAK_SANITIZER(call)
#endif

namespace test {

namespace {

std::optional<weft::Communicator> default_communicator;
std::optional<weft::Communicator> narrow_communicator;

/// Rank 0 reports in full; the others speak only of failures.
class FailurePrinter : public testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed()) std::cerr << "rank " << rank() << ": " << result << '\n';
  }
};

/// After an exception or a failed ASSERT the ranks are out of step, and later tests would hang.
class StopWhenOutOfStep : public testing::EmptyTestEventListener {
 public:
  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->HasFatalFailure()) return;
    narrow_communicator.reset();
    default_communicator.reset();
    std::cout.flush();
    std::_Exit(EXIT_FAILURE);
  }
};

}  // namespace

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() checks.
weft::Communicator& world() { return default_communicator.value(); }
weft::Communicator& two_teams() { return narrow_communicator.value(); }
// NOLINTEND(bugprone-unchecked-optional-access)

bool on_one_host() { return !world().state().spans_hosts(); }
bool through_host() { return world().state().machine.through_host; }

int next_call() {
  thread_local int calls = 0;
  return ++calls;
}

void skew(int call) {
  if (call % ranks() == rank()) std::this_thread::sleep_for(std::chrono::microseconds(300));
}

}  // namespace test

int main(int argc, char** argv) try {
  WITH_LEAK_SANITIZER(__lsan_disable());
  MPI_Init(&argc, &argv);
  WITH_LEAK_SANITIZER(__lsan_enable());
  testing::InitGoogleTest(&argc, argv);
  test::default_communicator = weft::from_mpi(MPI_COMM_WORLD);
  test::narrow_communicator = weft::from_mpi(MPI_COMM_WORLD, {.teams = 2});
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new test::StopWhenOutOfStep);
  if (test::rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new test::FailurePrinter);
  }
  const int status = RUN_ALL_TESTS();
  WITH_LEAK_SANITIZER(__lsan_do_leak_check());
  MPI_Finalize();

  // Communicators outlive MPI.
  weft::barrier(test::world());
  test::world().synchronize();
  test::narrow_communicator.reset();
  test::default_communicator.reset();
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
