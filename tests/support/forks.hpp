#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "weft/connect.hpp"

namespace test {

/// Each child exits with `run(id, rank)`.
/// The id follows by a pipe. It starts a thread, beside which a sanitizer's allocator cannot fork.
template <class Run>
std::vector<pid_t> fork_ranks(int ranks, const Run& run) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  std::vector<pid_t> children(ranks);
  weft::UniqueId id;
  for (int rank = 0; rank < ranks; ++rank) {
    children[rank] = fork();
    if (children[rank] != 0) continue;
    close(ends[1]);
    _exit(read(ends[0], &id, sizeof(id)) == sizeof(id) ? run(id, rank) : -1);
  }
  id = weft::unique_id();
  for (int rank = 0; rank < ranks; ++rank) EXPECT_EQ(write(ends[1], &id, sizeof(id)), sizeof(id));
  for (const int end : ends) close(end);
  return children;
}

inline int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace test
