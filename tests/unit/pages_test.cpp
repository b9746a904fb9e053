#include "src/pages.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

namespace {

namespace pages = weft::pages;

const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

weft::Memory filled(std::size_t bytes, int value) {
  weft::Memory memory = pages::allocate(bytes);
  std::fill_n(memory.get(), bytes, std::byte(value));
  return memory;
}

bool holds(const std::byte* start, std::size_t bytes, int value) {
  return std::all_of(start, start + bytes,
                     [&](std::byte byte) { return byte == std::byte(value); });
}

weft::SharedMemory share(std::byte* start, std::size_t bytes) {
  return pages::share(start, bytes).value_or(weft::SharedMemory{});
}

TEST(Pages, KeepTheirContentsWhenSharedAndWhenPrivateAgain) {
  const weft::Memory memory = filled(4 * page, 1);
  std::byte* middle = memory.get() + page;
  weft::SharedMemory shared = share(middle, 2 * page);
  ASSERT_EQ(shared.memory.get(), middle);
  const weft::Memory peer = pages::map(shared.file, shared.bytes);
  EXPECT_TRUE(holds(peer.get(), 2 * page, 1));
  std::fill_n(peer.get(), 2 * page, std::byte{2});

  shared = {};
  std::fill_n(peer.get(), 2 * page, std::byte{3});
  EXPECT_TRUE(holds(memory.get(), page, 1));
  EXPECT_TRUE(holds(middle, 2 * page, 2));
  EXPECT_TRUE(holds(middle + 2 * page, page, 1));
  EXPECT_TRUE(pages::share(memory.get(), 4 * page));
}

TEST(Pages, ThatANeighbourMayLiveInAreLeftAlone) {
  const weft::Memory memory = filled(2 * page + 10, 1);
  EXPECT_FALSE(pages::share(memory.get() + 256, page));
  EXPECT_FALSE(pages::share(memory.get(), page + 10));
  EXPECT_TRUE(pages::share(memory.get(), 2 * page + 10));
}

TEST(Pages, OnlyPlainPrivateOnesAreMoved) {
  const weft::SharedMemory file = pages::allocate_shared(page);
  EXPECT_FALSE(pages::share(file.memory.get(), page));
  const weft::Memory memory = filled(3 * page, 1);
  std::byte* middle = memory.get() + page;
  const auto movable = [&] { return pages::share(memory.get(), 3 * page).has_value(); };
  // Sanitizers make the C library's mlock do nothing.
  ASSERT_EQ(syscall(SYS_mlock, middle, page), 0);
  EXPECT_FALSE(movable());
  ASSERT_EQ(syscall(SYS_munlock, middle, page), 0);
  EXPECT_TRUE(movable());
  ASSERT_EQ(mprotect(middle, page, PROT_READ), 0);
  EXPECT_FALSE(movable());
  ASSERT_EQ(
      mmap(middle, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file.file.number(), 0),
      middle);
  EXPECT_FALSE(movable());
  ASSERT_EQ(munmap(middle, page), 0);
  EXPECT_FALSE(movable());
}

TEST(Pages, ThatHaveGoneToSomebodyElseAreNotTouchedOnRelease) {
  const weft::Memory memory = filled(page, 1);
  weft::SharedMemory shared = share(memory.get(), page);
  ASSERT_TRUE(shared.memory);
  const weft::SharedMemory other = pages::allocate_shared(page);
  ASSERT_EQ(mmap(memory.get(), page, PROT_READ, MAP_SHARED | MAP_FIXED, other.file.number(), 0),
            memory.get());
  shared = {};
  std::fill_n(other.memory.get(), page, std::byte{5});
  EXPECT_TRUE(holds(memory.get(), page, 5));
}

}  // namespace
