#include <barrier>
#include <cstring>
#include <future>

#include "src/unix_socket.hpp"
#include "tests/support/errors.hpp"
#include "transport/socket_mesh.hpp"

namespace {

using namespace std::chrono_literals;

/// Joins two threads' meshes. `eavesdrop` sees rank 0's first message before either goes on.
std::array<std::unique_ptr<weft::Mesh>, 2> join_two(
    const std::function<void(const void*)>& eavesdrop) {
  std::barrier barrier(2);
  std::array<const void*, 2> messages{};
  bool first = true;
  const auto join = [&](int rank) {
    const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
      messages.at(rank) = mine;
      if (rank == 0 && std::exchange(first, false)) eavesdrop(mine);
      barrier.arrive_and_wait();
      for (int i = 0; i < 2; ++i)
        std::memcpy(static_cast<char*>(all) + i * bytes, messages.at(i), bytes);
      barrier.arrive_and_wait();
    };
    return weft::join_socket_mesh(all_gather, rank, 2, 200ms);
  };
  auto second = std::async(std::launch::async, join, 1);
  return {join(0), second.get()};
}

TEST(Mesh, CallersWithoutTheSecretAreDropped) {
  std::vector<weft::Descriptor> strangers;
  const auto meshes = join_two([&](const void* card) {
    weft::unix_socket::Address address{};
    std::memcpy(&address, card, sizeof(address));
    // Silent, cut short, of a hello's length, and too long.
    for (const std::size_t bytes : {0, 3, 40, 4000}) {
      strangers.push_back(weft::unix_socket::connect(address));
      ASSERT_TRUE(strangers.back().valid());
      std::vector<std::byte> message(bytes);
      if (bytes > 32) message[32] = std::byte{1};  // Claims to be rank 1.
      if (bytes > 0) weft::unix_socket::send(strangers.back(), message, {});
    }
  });
  const auto gather = [&](int rank) {
    std::array<int, 2> all{};
    const int mine = 10 + rank;
    meshes.at(rank)->all_gather(&mine, all.data(), sizeof(mine));
    return all;
  };
  auto second = std::async(std::launch::async, gather, 1);
  EXPECT_EQ(gather(0), (std::array{10, 11}));
  EXPECT_EQ(second.get(), (std::array{10, 11}));
  for (const auto& stranger : strangers) {
    EXPECT_FALSE(weft::unix_socket::send(stranger, std::array<std::byte, 1>{}, {}));
  }
}

TEST(Mesh, ALatePeerIsNamedAndOneThatLeavesIsNoticed) {
  const auto meshes = join_two([](const void*) {});
  std::array<int, 3> numbers{};
  EXPECT_TRUE(test::fails(weft::ErrorCode::timeout, {"rank 1 (pid "}, [&] {
    meshes[0]->all_gather(&numbers[2], numbers.data(), sizeof(int));
  }));
  EXPECT_EQ(meshes[0]->departed(), 0);
  meshes[1]->leave({.culprit = 0, .disagreed = true});
  EXPECT_EQ(meshes[0]->departed(), 0b10);
  EXPECT_TRUE(meshes[0]->parting_of(1).disagreed);
}

}  // namespace
