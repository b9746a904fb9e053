#include "transport/network_mesh.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "src/agreement.hpp"
#include "src/settings.hpp"
#include "src/topology.hpp"
#include "transport/proxy.hpp"

namespace weft {

namespace {

class NetworkMesh final : public Mesh {
 public:
  NetworkMesh(std::unique_ptr<Mesh> neighbours, std::unique_ptr<Proxy> proxy,
              std::chrono::milliseconds timeout)
      : neighbours_(std::move(neighbours)), proxy_(std::move(proxy)), timeout_(timeout) {}

  [[nodiscard]] int rank() const override { return neighbours_->rank(); }
  [[nodiscard]] const Hosts& hosts() const override { return neighbours_->hosts(); }
  [[nodiscard]] std::string name(int rank) const override { return neighbours_->name(rank); }
  [[nodiscard]] Network* network() override { return proxy_.get(); }
  std::vector<Descriptor> share(const Descriptor& file) override {
    return neighbours_->share(file);
  }
  [[nodiscard]] std::uint64_t departed() const override { return neighbours_->departed(); }

  void leave(Parting why) override {
    neighbours_->leave(why);
    proxy_->leave(why);
  }

  [[nodiscard]] Parting parting_of(int peer) override {
    const auto fault = proxy_->fault();
    if (fault && fault->peer == peer) return fault->parting;
    return hosts().together(rank(), peer) ? neighbours_->parting_of(peer) : Parting{};
  }

  /// A rank collects the parts from its own onwards, round the circle. In each step it gets as many
  /// as it has from each of up to `fan` others.
  void all_gather_among(std::span<const int> members, const void* mine, void* all,
                        std::size_t bytes) override {
    constexpr Index fan = 31;
    const Deadline deadline = deadline_after(timeout_);
    const Index count = std::ssize(members);
    const Index self = std::ranges::find(members, rank()) - members.begin();
    const auto parts = std::make_shared<std::vector<std::byte>>(count * bytes);
    std::memcpy(parts->data(), mine, bytes);
    for (Index held = 1; held < count; held *= fan + 1) {
      Proxy::Exchange step{parts, {}};
      for (Index ahead = held; ahead < count && ahead <= fan * held; ahead += held) {
        const auto length = static_cast<Index>(std::min(held, count - ahead) * bytes);
        step.transfers.push_back({Transfer::mesh, false, members[(self + ahead) % count], 0,
                                  parts->data() + ahead * bytes, length});
        step.transfers.push_back({Transfer::mesh, true, members[(self + count - ahead) % count], 0,
                                  parts->data(), length});
      }
      if (!proxy_->carry_out(std::move(step), deadline)) explain_failure();
    }
    std::ranges::rotate_copy(*parts, parts->end() - static_cast<Index>(self * bytes),
                             static_cast<std::byte*>(all));
  }

 private:
  [[noreturn]] void explain_failure() {
    if (const auto fault = proxy_->fault()) {
      if (fault->code == ErrorCode::mismatch) disagrees(fault->peer);
      if (fault->code == ErrorCode::peer_lost) lost(fault->peer);
      fail(fault->code, name(rank()), " cannot reach ", name(fault->peer), ": ", fault->reason);
    }
    const std::vector<int> awaited = proxy_->late_ranks();
    if (awaited.empty()) fail(ErrorCode::aborted, "this rank has left the network");
    late(awaited.front());
  }

  std::unique_ptr<Mesh> neighbours_;
  std::unique_ptr<Proxy> proxy_;
  std::chrono::milliseconds timeout_;
};

/// In pieces, because addresses differ in length and a caller's all-gather may take little at once.
std::vector<Fabric::Address> gather_addresses(const AllGather& all_gather, int ranks,
                                              Fabric::Address own, std::size_t longest) {
  using Piece = std::array<std::byte, 1024>;
  own.resize(round_up(longest, sizeof(Piece)));
  std::vector<Fabric::Address> addresses(ranks);
  std::vector<Piece> pieces(ranks);
  for (std::size_t done = 0; done < own.size(); done += sizeof(Piece)) {
    all_gather(own.data() + done, pieces.data(), sizeof(Piece));
    for (int rank = 0; rank < ranks; ++rank) {
      addresses[rank].insert(addresses[rank].end(), pieces[rank].begin(), pieces[rank].end());
    }
  }
  return addresses;
}

/// Without an RDMA card, UCX would only stage GPU memory itself.
bool wants_gpu_memory(const Fabric& fabric, const std::string& cards, const Options& settings) {
  if (settings.gpu_direct == true && !fabric.takes_gpu_memory()) {
    fail(ErrorCode::unsupported, "gpu_direct (WEFT_GPU_DIRECT) is on, but this UCX was built ",
         "without support for the GPU");
  }
  const bool has_rdma_port = cards.find(':') != std::string::npos;
  return settings.gpu_direct.value_or(has_rdma_port && fabric.takes_gpu_memory());
}

}  // namespace

std::unique_ptr<Mesh> join_network_mesh(const AllGather& all_gather,
                                        std::unique_ptr<Mesh> neighbours, const Device& device,
                                        const Options& settings) {
  struct Port {
    std::size_t address_bytes;
    bool wants_gpu_memory;
  };
  const int ranks = neighbours->size();
  const DeviceInfo& info = device.info();
  std::unique_ptr<Fabric> fabric;
  Fabric::Address address;
  const std::vector<Port> ports = on_every_rank(all_gather, ranks, [&] {
    std::optional<std::string> cards = settings.interfaces;
    if (!cards) cards = process_environment("UCX_NET_DEVICES");
    if (!cards) cards = Topology::of_this_host().nearest_card(info, neighbours->place());
    fabric = open_fabric(neighbours->rank(), *cards, info.backend);
    address = fabric->address();
    return Port{address.size(),
                info.backend != Backend::cpu && wants_gpu_memory(*fabric, *cards, settings)};
  });
  fabric->learn(gather_addresses(all_gather, ranks, std::move(address),
                                 std::ranges::max(ports, {}, &Port::address_bytes).address_bytes));

  const bool reaches_gpu = std::ranges::all_of(ports, &Port::wants_gpu_memory);
  std::unique_ptr<Proxy> proxy;
  together(all_gather, ranks, [&] {
    proxy = std::make_unique<Proxy>(std::move(fabric), ranks, reaches_gpu, [&device, reaches_gpu] {
      Topology::of_this_host().bind_helper_thread();
      if (reaches_gpu) device.adopt_thread();
    });
  });
  return std::make_unique<NetworkMesh>(std::move(neighbours), std::move(proxy),
                                       timeout_of(settings));
}

}  // namespace weft
