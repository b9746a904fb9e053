#include "src/peer_access.hpp"

#include "src/cpu_device.hpp"
#include "tests/support/forks.hpp"
#include "transport/guest.hpp"
#include "transport/socket_mesh.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

enum class Flaw { none, refuses, loses_data };

class FlawedDevice final : public weft::CpuDevice {
 public:
  explicit FlawedDevice(Flaw flaw) : flaw_(flaw) {}

  weft::Memory map(const weft::IpcHandle& handle, const weft::Descriptor& file,
                   std::size_t bytes) override {
    if (flaw_ == Flaw::refuses) weft::fail(weft::ErrorCode::system, "no peer access");
    return flaw_ == Flaw::none ? CpuDevice::map(handle, file, bytes) : allocate(bytes);
  }

 private:
  Flaw flaw_;
};

/// Says whether the segments go through host memory, provided that they work.
int join(const weft::UniqueId& id, int rank, Flaw flaw) {
  constexpr std::size_t bytes = 2 << 20;
  weft::Guest guest(weft::decode(id), rank, 2, 20s);
  const auto mesh =
      weft::join_socket_mesh(std::bind_front(&weft::Guest::all_gather, &guest), rank, 2, 20s);
  FlawedDevice device(flaw);
  weft::Segments segments(device, *mesh);
  weft::add_first_segment(device, segments, *mesh, bytes, false);
  const std::span own(segments.translate({0, 0}, rank), bytes);
  const bool was_zero = std::ranges::count(own, std::byte{0}) == bytes;
  std::array<int, 2> ranks{};
  mesh->all_gather(&rank, ranks.data(), sizeof(rank));
  *segments.translate({0, 0}, 1 - rank) = std::byte{7};
  mesh->all_gather(&rank, ranks.data(), sizeof(rank));
  if (!was_zero || own[0] != std::byte{7}) return 2;
  return segments.through_host() ? 1 : 0;
}

TEST(PeerAccess, AllGoThroughHostMemoryIfOneCannotMapOrLosesTheTestTransfer) {
  for (const Flaw flaw : {Flaw::none, Flaw::refuses, Flaw::loses_data}) {
    const auto children = fork_ranks(2, [&](const weft::UniqueId& id, int rank) {
      return join(id, rank, rank == 1 ? flaw : Flaw::none);
    });
    for (const pid_t child : children) {
      EXPECT_EQ(status_of(child), W_EXITCODE(flaw == Flaw::none ? 0 : 1, 0));
    }
  }
}

}  // namespace
}  // namespace test
