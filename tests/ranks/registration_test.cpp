#include <fstream>

#include "src/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/leftovers.hpp"
#include "tests/support/summation.hpp"
#include "tests/support/world.hpp"

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
#include "weft/device/vendor.hpp"
#endif

namespace test {
namespace {

/// Whole pages of any size that Linux uses.
constexpr std::size_t block = (64 << 10) / sizeof(int);

/// AMD's ordinary memory is not fine-grained.
bool exportable() { return world().device().backend != weft::Backend::hip && !through_host(); }

weft::Registration enrol(std::span<int> memory, weft::Communicator& comm = world()) {
  return comm.register_memory(memory.data(), memory.size_bytes());
}

testing::AssertionResult sums(std::span<int> memory, weft::Communicator& comm = world()) {
  return Summation(comm, memory, next_call()).enqueue().is_exact();
}

/// Reads the peers' memory as a kernel would: at the address that each publishes.
void expect_peers_reach(int* pointer, weft::Communicator& comm = world()) {
  if (!exportable()) return;
  const int mark = 100 * next_call();
  const int mine = mark + rank();
  weft::copy(&mine, pointer, 1, comm);
  comm.synchronize();
  const auto address = comm.state().heap.locate(pointer).value_or(weft::Heap::Location{}).address;
  ASSERT_TRUE(address.valid());
  EXPECT_EQ(address.offset % 256, reinterpret_cast<std::uintptr_t>(pointer) % 256);
  std::vector<weft::device::HeapAddress> all(ranks());
  MPI_Allgather(&address, sizeof(address), MPI_BYTE, all.data(), sizeof(address), MPI_BYTE,
                MPI_COMM_WORLD);
  const auto read = [&]<class T>(const T* from) {
    T value{};
    weft::copy(from, &value, 1, comm);
    comm.synchronize();
    return value;
  };
  const weft::device::Peers& peers = comm.state().peers;
  for (int place = 0; place < peers.size; ++place) {
    const int peer = comm.state().mesh->neighbours()[place];
    const std::byte* base = read(peers.segments + all[peer].segment * peers.size + place);
    EXPECT_EQ(read(reinterpret_cast<const int*>(base + all[peer].offset)), mark + peer);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Registration, SizesAndOffsetsMayDifferAndOneAllocationMayHoldTwo) {
  const auto buffer = world().allocate_local<int>((2 * rank() + 9) * block + 5);
  const std::span<int> first = all_of(buffer).subspan(rank() * block, (4 + rank()) * block);
  const std::span<int> second = all_of(buffer).last(4 * block + 5);
  weft::Registration one = enrol(first);
  const weft::Registration two = enrol(second);
  EXPECT_EQ(one.zero_copy(), exportable());
  EXPECT_EQ(two.zero_copy(), exportable());
  expect_peers_reach(&first.back());
  EXPECT_TRUE(sums(first.subspan(rank(), 3 * block)));
  one = {};
  EXPECT_FALSE(one.zero_copy());
  std::ignore = world().allocate<int>(0);
  expect_peers_reach(&second.back());
  EXPECT_TRUE(sums(second));
  EXPECT_TRUE(
      refuses("peer_pointer", [&] { std::ignore = world().peer_pointer(second.data(), 0); }));
}

TEST(Registration, KeepsTheContentsAndLeavesAnOrdinaryBuffer) {
  const auto buffer = world().allocate_local<int>(5 * block);
  Summation sum(world(), all_of(buffer), next_call());
  weft::Registration registration = enrol(all_of(buffer));
  EXPECT_TRUE(sum.enqueue().is_exact());
  if (rank() % 2 == 0) registration = {};
  EXPECT_TRUE(sum.is_exact());
  EXPECT_TRUE(sums(all_of(buffer)));
  registration = {};
  EXPECT_FALSE(world().state().heap.locate(buffer.data()));
}

TEST(Registration, WhatRunsPastItsEndIsOrdinaryMemory) {
  const auto buffer = world().allocate_local<int>(2 * block);
  const weft::Registration half = enrol(all_of(buffer).first(block));
  const weft::Heap& heap = world().state().heap;
  EXPECT_EQ(heap.locate(buffer.data(), buffer.bytes() / 2).has_value(), exportable());
  EXPECT_FALSE(heap.locate(buffer.data(), buffer.bytes() / 2 + 1));
  EXPECT_FALSE(heap.locate(buffer.data() + block));
}

TEST(Registration, ANewAllocationAtTheSameAddressGivesNewData) {
  std::vector<std::pair<weft::Buffer<int>, weft::Registration>> kept;
  for (int round = 0; round < 6; ++round) {
    auto buffer = world().allocate_local<int>(40 * block);
    weft::Registration registration = enrol(all_of(buffer));
    expect_peers_reach(buffer.data() + 7);
    EXPECT_TRUE(sums(all_of(buffer)));
    if (round % 3 == 2 && rank() == 0)
      kept.emplace_back(std::move(buffer), std::move(registration));
  }
}

TEST(Registration, IsUnmappedAtTheNextHeapCallAndItsNumberIsReused) {
  if (!exportable()) GTEST_SKIP() << "needs memory that can be exported";
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const auto buffer = comm.allocate_local<int>(block);
  weft::Registration registration = enrol(all_of(buffer), comm);
  const weft::Index segment =
      comm.state().heap.locate(buffer.data()).value_or(weft::Heap::Location{}).address.segment;
  if (rank() == 0) registration = {};
  std::ignore = comm.allocate<int>(0);
  for (int peer = 0; peer < ranks() && ranks() > 1; ++peer) {
    EXPECT_EQ(comm.state().segments.translate({segment, 0}, peer) == nullptr,
              peer == 0 || !maps(peer));
  }
  registration = {};
  registration = enrol(all_of(buffer), comm);
  EXPECT_NE(comm.state().segments.owner(segment), nullptr);
}

TEST(Registration, MemoryThatOneRankCannotExportIsStaged) {
  const auto buffer = world().allocate_local<int>(4 * block);
  // NOLINTNEXTLINE(misc-const-correctness): a GPU build changes it.
  std::span<int> memory = all_of(buffer).subspan(rank() == 0 ? 1 : 0, 3 * block);
#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
  std::shared_ptr<void> managed;
  if (on_gpu() && rank() == 0) {
    void* start = nullptr;
    weft::vendor::check(WEFT_GPU(MallocManaged)(&start, buffer.bytes(), WEFT_GPU(MemAttachGlobal)),
                        "allocating");
    managed.reset(start, WEFT_GPU(Free));
    memory = {static_cast<int*>(start), memory.size()};
  }
#endif
  const weft::Registration registration = enrol(memory);
  EXPECT_FALSE(registration.zero_copy());
  EXPECT_TRUE(sums(memory));
  EXPECT_TRUE(refuses("overlaps", [&] { enrol(memory); }));
}

TEST(Registration, OneRanksBadRangeIsAnErrorOnAll) {
  const auto buffer = world().allocate_local<int>(3 * block);
  const auto in_heap = world().allocate<int>(block);
  const auto spare = world().allocate_local<int>(block);
  const weft::Registration middle = enrol(all_of(buffer).subspan(block, block));
  const auto refused = [&](std::string_view phrase, int* pointer, std::size_t bytes) {
    return fails(weft::ErrorCode::invalid_argument, {"register_memory", "on rank 0", phrase}, [&] {
      std::ignore = rank() == 0 ? world().register_memory(pointer, bytes) : enrol(all_of(spare));
    });
  };
  EXPECT_TRUE(refused("null", nullptr, 4));
  EXPECT_TRUE(refused("too large", spare.data(), ~std::size_t{0}));
  EXPECT_TRUE(refused("overlaps", buffer.data(), buffer.bytes()));
  EXPECT_TRUE(refused("overlaps", buffer.data() + 2 * block - 1, 8));
  EXPECT_TRUE(refused("ends after", in_heap.data(), in_heap.bytes() + 1));
  EXPECT_TRUE(sums(all_of(spare)));
}

TEST(Registration, OfHeapMemoryOrOfNothingIsHarmless) {
  const auto in_heap = world().allocate<int>(4 * block);
  const auto own = world().allocate_local<int>(4 * block);
  EXPECT_EQ(enrol(all_of(in_heap)).zero_copy(), !through_host());
  EXPECT_EQ(enrol(all_of(own).first(0)).zero_copy(), !through_host());
  const std::span<int> mixed = all_of(rank() % 2 == 0 ? in_heap : own);
  const weft::Registration registration = enrol(mixed);
  expect_peers_reach(mixed.data());
  EXPECT_TRUE(sums(mixed));
}

/// As register_alone, but however long the neighbours take.
weft::Registration enrol_alone(std::span<int> memory, weft::Communicator& comm = world()) {
  weft::Registration registration = comm.register_alone(memory.data(), memory.size_bytes());
  EXPECT_TRUE(!exportable() || eventually([&] { return comm.state().heap.locate(memory.data()); }));
  return registration;
}

TEST(Registration, RanksMayMakeDifferentNumbersAlone) {
  std::ignore = world().allocate<int>(0);  // Peers may still map what had the buffer's address.
  const auto buffer = world().allocate_local<int>((rank() + 4) * block);
  std::vector<weft::Registration> others(rank());
  for (int i = 0; i < rank(); ++i) {
    others[i] = enrol_alone(all_of(buffer).subspan(i * block, block));
  }
  const std::span<int> memory = all_of(buffer).last(4 * block);
  weft::Registration registration = enrol_alone(memory);
  expect_peers_reach(&memory.back());
  EXPECT_TRUE(sums(memory));
  EXPECT_TRUE(refuses("overlaps", [&] { enrol_alone(memory); }));
  if (rank() == 0) registration = {};
  EXPECT_TRUE(sums(memory));
}

TEST(Registration, AloneAndReleasedWhileItsCallWaitsForALateRank) {
  for (int round = 0; round < 6; ++round) {
    const auto buffer = world().allocate_local<int>(40 * block);
    weft::Registration registration = enrol_alone(all_of(buffer));
    expect_peers_reach(buffer.data() + 7);
    Summation sum(world(), all_of(buffer), next_call());
    skew(round);
    sum.enqueue();
    registration = {};
    EXPECT_TRUE(sum.is_exact());
  }
}

TEST(Registration, AloneGivesBackItsNumbersAndMappings) {
  if (!exportable() || on_gpu()) GTEST_SKIP() << "counts the CPU's mappings";
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  const auto buffer = comm.allocate_local<int>(block);
  const auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);)
      count += line.find("memfd:weft") != std::string::npos ? 1 : 0;
    return count;
  };
  const int before = mappings();
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 1100 && rank() == 0; ++i) {
    std::ignore = comm.register_alone(buffer.data(), buffer.bytes());
  }
  std::ignore = enrol_alone(all_of(buffer), comm);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(eventually([&] { return mappings() == before; }));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(Registration, OutlivesItsCommunicator) {
  const auto buffer = world().allocate_local<int>(4 * block);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  weft::Registration registration = enrol(all_of(buffer), comm);
  comm = weft::from_mpi(MPI_COMM_WORLD);
  Summation sum(comm, all_of(buffer), next_call());
  EXPECT_TRUE(sum.enqueue().is_exact());
  registration = {};
  EXPECT_TRUE(sum.is_exact());
}

}  // namespace
}  // namespace test
