#include <array>
#include <functional>
#include <memory>

#include "tests/support/pattern.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

constexpr Index count = (Index{1} << 31) + 70'002;
constexpr Index guard = 256;

std::uint8_t value(int sender, Index index) { return hash(sender, index % Pattern::period); }

/// More one-byte elements than 32 signed bits can count. The host keeps no image of them.
class Huge : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (ranks() != 2) GTEST_SKIP() << "runs on two ranks only, to spare memory";
    comm = std::make_unique<weft::Communicator>(
        weft::from_mpi(MPI_COMM_WORLD, {.heap_limit = 3UL << 30}));
    buffer = GetParam() ? comm->allocate<std::uint8_t>(count + guard)
                        : comm->allocate_local<std::uint8_t>(count + guard);
  }

  /// Runs `call` on this rank's values, then looks at a window round every 64 MiB and at the end.
  void expect_result(const std::function<void(std::uint8_t*)>& call,
                     const std::function<std::uint8_t(Index)>& expected) {
    fill();
    call(buffer.data());
    std::vector<Index> centres{count};
    for (Index centre = 0; centre < count; centre += 64 << 20) centres.push_back(centre);
    centres.push_back(count / 2);
    Index wrong = 0;
    for (const Index centre : centres) {
      const Index first = std::max<Index>(centre - 4096, 0);
      std::vector<std::uint8_t> got(std::min(centre + 4096, count + guard) - first);
      weft::copy(buffer.data() + first, got.data(), got.size(), *comm);
      comm->synchronize();
      for (Index i = first; i < first + std::ssize(got); ++i) {
        wrong += got[i - first] != (i < count ? expected(i) : value(rank(), i)) ? 1 : 0;
      }
    }
    EXPECT_EQ(wrong, 0);
  }

  void fill() const {
    std::array<std::uint8_t, Pattern::period> start{};
    for (Index i = 0; i < Pattern::period; ++i) start.at(i) = value(rank(), i);
    weft::copy(start.data(), buffer.data(), start.size(), *comm);
    for (std::size_t done = start.size(); done < buffer.size(); done *= 2) {
      weft::copy(buffer.data(), buffer.data() + done, std::min(done, buffer.size() - done), *comm);
    }
    comm->synchronize();
  }

  std::unique_ptr<weft::Communicator> comm;
  weft::Buffer<std::uint8_t> buffer;
};

TEST_P(Huge, IndicesAreWiderThan32Bits) {
  expect_result(
      [&](std::uint8_t* data) { weft::all_reduce(data, data, count, weft::Op::sum, *comm); },
      [](Index i) { return value(0, i) + value(1, i); });
  expect_result(
      [&](std::uint8_t* data) {
        weft::all_gather(data + rank() * (count / 2), data, count / 2, *comm);
      },
      [](Index i) { return value(i < count / 2 ? 0 : 1, i); });
  expect_result(
      [&](std::uint8_t* data) {
        rank() == 0 ? weft::send(data, count, 1, *comm) : weft::recv(data, count, 0, *comm);
      },
      [](Index i) { return value(0, i); });
}

INSTANTIATE_TEST_SUITE_P(InTheHeap, Huge, testing::Bool());

}  // namespace
}  // namespace test
