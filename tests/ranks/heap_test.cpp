#include <optional>

#include "tests/support/errors.hpp"
#include "tests/support/plain_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using weft::ErrorCode;
constexpr std::size_t mebibyte = 1 << 20;

template <class T>
T read(const weft::Communicator& comm, const T* pointer) {
  T value{};
  weft::copy(pointer, &value, 1, comm);
  comm.synchronize();
  return value;
}

TEST(Heap, GrowsAndEveryPeerPointerLeadsToThatPeersCopy) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  EXPECT_EQ(comm.heap_bytes(), 0);
  std::vector<weft::Buffer<int>> buffers;
  for (const std::size_t count : {1UL, 1000UL, 9 * mebibyte, 3UL, 20 * mebibyte}) {
    const auto& buffer = buffers.emplace_back(comm.allocate<int>(count));
    const int mark = static_cast<int>(count) + rank();
    weft::copy(&mark, buffer.data() + count - 1, 1, comm);
  }
  weft::barrier(comm);
  EXPECT_GE(comm.heap_bytes(), 29 * mebibyte * sizeof(int));
  for (const auto& buffer : buffers) {
    for (int peer = 0; peer < ranks(); ++peer) {
      const auto last = [&] { return comm.peer_pointer(buffer.data() + buffer.size() - 1, peer); };
      if (maps(peer)) {
        EXPECT_EQ(read(comm, last()), static_cast<int>(buffer.size()) + peer);
      } else {
        EXPECT_TRUE(fails(ErrorCode::unsupported, {"does not map"}, last));
      }
    }
  }
  weft::barrier(comm);
}

TEST(Heap, ARangeIsReusedOnlyOnceEveryRankHasReleasedIt) {
  NEEDS_PEERS();
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  auto first = comm.allocate<int>(100);
  const int* address = first.data();
  if (rank() != 1) first = {};
  const auto second = comm.allocate<int>(100);
  EXPECT_NE(second.data(), address);
  first = {};
  EXPECT_EQ(comm.allocate<int>(100).data(), address);
}

TEST(Heap, GivesReleasedSegmentsBack) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  std::vector<weft::Buffer<std::byte>> buffers;
  buffers.reserve(151);
  for (int i = 0; i < 150; ++i) buffers.push_back(comm.allocate<std::byte>(mebibyte / 2));
  buffers.push_back(comm.allocate<std::byte>(100 * mebibyte));
  buffers.clear();
  EXPECT_EQ(comm.allocate<int>(0).data(), nullptr);
  EXPECT_EQ(comm.heap_bytes(), 0);
  PlainCall call(comm, {.count = 5000});
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

TEST(Heap, AFullHeapIsAnErrorOnAllRanksAndNothingIsLost) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.heap_limit = (8 + rank()) * mebibyte});
  auto held = comm.allocate<std::byte>(6 * mebibyte);
  for (const std::size_t count : {mebibyte, std::size_t{1} << 50, ~std::size_t{0}}) {
    EXPECT_TRUE(fails(ErrorCode::out_of_memory, {"count", "WEFT_HEAP_LIMIT"},
                      [&] { std::ignore = comm.allocate<float>(count); }));
  }
  held = {};
  EXPECT_EQ(comm.allocate<std::byte>(8 * mebibyte).size(), 8 * mebibyte);
}

TEST(Heap, MoreThanTheDeviceHasIsAnErrorThatCanBeSurvived) {
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.heap_limit = std::size_t{1} << 60});
  EXPECT_TRUE(fails(ErrorCode::out_of_memory, {"count"},
                    [&] { std::ignore = comm.allocate<std::byte>(std::size_t{1} << 50); }));
  EXPECT_TRUE(fails(ErrorCode::out_of_memory, {"count"},
                    [&] { std::ignore = comm.allocate_local<std::byte>(std::size_t{1} << 50); }));
  PlainCall call(comm, {.count = 5});
  call.enqueue();
  EXPECT_TRUE(call.is_exact());
}

TEST(Heap, RanksMustAskForTheSameSize) {
  NEEDS_PEERS();
  EXPECT_TRUE(
      refuses("count must be the same", [] { std::ignore = world().allocate<int>(1 + rank()); }));
  EXPECT_EQ(world().allocate<int>(7).size(), 7);
}

TEST(Heap, GrowsWhilePeersStillMapWhatARankHasFreed) {
  weft::Communicator next = weft::from_mpi(MPI_COMM_WORLD);
  std::optional<weft::Communicator> old = weft::from_mpi(MPI_COMM_WORLD);
  std::ignore = old->allocate<int>(1);
  if (rank() == 0) old.reset();
  const auto buffer = next.allocate<int>(1);
  const int mark = 40 + rank();
  weft::copy(&mark, buffer.data(), 1, next);
  weft::barrier(next);
  const int peer = maps(0) ? 0 : rank();
  EXPECT_EQ(read(next, next.peer_pointer(buffer.data(), peer)), 40 + peer);
  weft::barrier(next);
}

TEST(Heap, ABufferOutlivesItsCommunicator) {
  std::optional<weft::Communicator> comm = weft::from_mpi(MPI_COMM_WORLD);
  const auto buffer = comm->allocate<int>(1);
  const int mark = 40 + rank();
  weft::copy(&mark, buffer.data(), 1, *comm);
  comm.reset();
  EXPECT_EQ(read(world(), buffer.data()), mark);
}

}  // namespace
}  // namespace test
