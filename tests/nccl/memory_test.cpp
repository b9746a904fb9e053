#include <array>
#include <fstream>
#include <string>

#include "tests/nccl/ranks.hpp"

namespace test {
namespace {

constexpr std::size_t count = 1 << 20;
constexpr std::size_t bytes = count * sizeof(int);

struct Allocation {
  Allocation() { EXPECT_OK(ncclMemAlloc(&start, bytes)); }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { EXPECT_OK(ncclMemFree(start)); }

  /// On the CPU, whether its pages are ones that peers can map.
  [[nodiscard]] bool is_shared() const {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (std::stoull(line, nullptr, 16) != reinterpret_cast<std::uintptr_t>(start)) continue;
      return line.find("memfd:weft") != std::string::npos;
    }
    return false;
  }

  void* start = nullptr;
};

/// The host cannot address the memory on a GPU, so messages to itself fill and read it.
void expect_sum_in(void* memory, const Rank& self, int call) {
  const auto copy = [&](const void* from, void* to) {
    EXPECT_OK(ncclGroupStart());
    EXPECT_OK(ncclSend(from, count, DataType::int32, self.rank, self.comm, self.stream));
    EXPECT_OK(ncclRecv(to, count, DataType::int32, self.rank, self.comm, self.stream));
    EXPECT_OK(ncclGroupEnd());
  };
  const auto data = input(self.rank, call, count);
  copy(data.data(), memory);
  EXPECT_OK(
      ncclAllReduce(memory, memory, count, DataType::int32, RedOp::sum, self.comm, self.stream));
  copy(memory, data.data());
  self.wait();
  EXPECT_TRUE(holds_sum(data, self.size, call));
}

TEST(Memory, WindowsThatOneThreadRegistersAreZeroCopyUntilReleased) {
  const std::array<Allocation, 3> memory;
  const Ranks ranks = init_all(3);
  std::array<Window*, 3> whole{};
  std::array<Window*, 3> again{};
  EXPECT_OK(ncclGroupStart());
  for (int r = 0; r < 3; ++r) {
    EXPECT_OK(ncclCommWindowRegister(ranks[r]->comm, memory.at(r).start, bytes, &whole.at(r), 1));
    void* overlapping = r == 0 ? nullptr : memory.at(r).start;
    EXPECT_OK(ncclCommWindowRegister(ranks[r]->comm, overlapping, 4096, &again.at(r), 0));
  }
  EXPECT_OK(ncclGroupEnd());
  on_each(ranks, [&](const Rank& self) {
    const Allocation& mine = memory.at(self.rank);
    EXPECT_OK(ncclCommWindowDeregister(self.comm, again.at(self.rank)));
    EXPECT_EQ(mine.is_shared(), !on_gpu());
    expect_sum_in(mine.start, self, 1);
    if (self.rank == 1) {
      EXPECT_OK(ncclCommWindowDeregister(self.comm, whole[1]));
      EXPECT_FALSE(mine.is_shared());
    }
    expect_sum_in(mine.start, self, 2);
  });
  EXPECT_OK(ncclCommRevoke(ranks[0]->comm, 0));
  EXPECT_FALSE(memory[0].is_shared());
  EXPECT_OK(ncclCommWindowDeregister(ranks[0]->comm, whole[0]));
}

TEST(Memory, ARankMayRegisterAlone) {
  const std::array<Allocation, 2> memory;
  const Ranks ranks = init_all(2);
  Window* handle = nullptr;
  EXPECT_OK(ncclCommRegister(ranks[1]->comm, memory[1].start, bytes, &handle));
  EXPECT_EQ(memory[1].is_shared(), !on_gpu());
  on_each(ranks, [&](const Rank& self) { expect_sum_in(memory.at(self.rank).start, self, 1); });
  EXPECT_TRUE(refused(ncclCommDeregister(ranks[0]->comm, handle), "not registered"));
  EXPECT_OK(ncclCommDeregister(ranks[1]->comm, handle));
  EXPECT_FALSE(memory[1].is_shared());
  EXPECT_TRUE(refused(ncclCommDeregister(ranks[1]->comm, handle), "not registered"));
}

TEST(Memory, WhatIsAllocatedWhereFreedMemoryWasHasItsOwnData) {
  const Ranks ranks = init_all(2);
  for (int call = 0; call < 3; ++call) {
    const std::array<Allocation, 2> memory;
    on_each(ranks,
            [&](const Rank& self) { expect_sum_in(memory.at(self.rank).start, self, call); });
  }
}

TEST(Memory, BadRequestsAreRefused) {
  void* memory = nullptr;
  EXPECT_TRUE(gives(ncclMemAlloc(&memory, 1UL << 59), Result::system_error, "memory"));
  EXPECT_TRUE(refused(ncclMemAlloc(&memory, ~0UL), "too large"));
  EXPECT_TRUE(refused(ncclMemFree(scratch(1)), "not from ncclMemAlloc"));

  const Ranks ranks = init_all(1);
  Window* window = nullptr;
  EXPECT_TRUE(
      refused(ncclCommWindowRegister(ranks[0]->comm, scratch(1), ~0UL, &window, 0), "too large"));
  EXPECT_EQ(window, nullptr);
  EXPECT_OK(state_after(Result::in_progress, ranks[0]->comm));
  ranks[0]->expect_sum(1);
}

}  // namespace
}  // namespace test
