#include "transport/network_mesh.hpp"

#include <algorithm>
#include <cstring>

#include "src/settings.hpp"
#include "transport/proxies.hpp"

namespace weft {

namespace {

class NetworkMesh final : public Mesh {
 public:
  NetworkMesh(const AllGather& all_gather, std::unique_ptr<Mesh> neighbours, const Device& device,
              const Options& settings)
      : neighbours_(std::move(neighbours)),
        proxies_(all_gather, *neighbours_, device, settings),
        timeout_(timeout_of(settings)) {}

  [[nodiscard]] int rank() const override { return neighbours_->rank(); }
  [[nodiscard]] const Hosts& hosts() const override { return neighbours_->hosts(); }
  [[nodiscard]] std::string name(int rank) const override { return neighbours_->name(rank); }
  [[nodiscard]] Network* network() override { return &proxies_; }
  std::vector<Descriptor> share(const Descriptor& file) override {
    return neighbours_->share(file);
  }
  [[nodiscard]] std::uint64_t departed() const override { return neighbours_->departed(); }

  void leave(Parting why) override {
    neighbours_->leave(why);
    proxies_.leave(why);
  }

  [[nodiscard]] Parting parting_of(int peer) override {
    const Parting why = proxies_.parting_of(peer);
    return why.culprit < 0 && hosts().together(rank(), peer) ? neighbours_->parting_of(peer) : why;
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
      if (!proxies_.first().carry_out(std::move(step), deadline)) explain_failure();
    }
    std::ranges::rotate_copy(*parts, parts->end() - static_cast<Index>(self * bytes),
                             static_cast<std::byte*>(all));
  }

 private:
  [[noreturn]] void explain_failure() {
    if (const auto fault = proxies_.fault()) {
      if (fault->code == ErrorCode::mismatch) disagrees(fault->peer);
      if (fault->code == ErrorCode::peer_lost) lost(fault->peer);
      fail(fault->code, name(rank()), " cannot reach ", name(fault->peer), ": ", fault->reason);
    }
    const std::vector<int> awaited = proxies_.late_ranks();
    if (awaited.empty()) fail(ErrorCode::aborted, "this rank has left the network");
    late(awaited.front());
  }

  std::unique_ptr<Mesh> neighbours_;
  Proxies proxies_;
  std::chrono::milliseconds timeout_;
};

}  // namespace

std::unique_ptr<Mesh> join_network_mesh(const AllGather& all_gather,
                                        std::unique_ptr<Mesh> neighbours, const Device& device,
                                        const Options& settings) {
  return std::make_unique<NetworkMesh>(all_gather, std::move(neighbours), device, settings);
}

}  // namespace weft
