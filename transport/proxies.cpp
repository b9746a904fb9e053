#include "transport/proxies.hpp"

#include <net/if.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "src/agreement.hpp"
#include "src/settings.hpp"
#include "src/topology.hpp"

namespace weft {

namespace {

/// What UCX is to use; empty for all.
std::string choose_cards(const Options& settings, const DeviceInfo& device, int place) {
  std::string cards = process_environment("UCX_NET_DEVICES").value_or("all");
  if (cards != "all") return cards;
  const std::string interfaces = settings.interfaces.value_or("");
  const std::string port =
      interfaces == "lo" ? "" : Topology::of_this_host().nearest_card(device, place);
  return port.empty() || interfaces.empty() ? port + interfaces : port + ',' + interfaces;
}

void require_to_exist(const std::string& interfaces) {
  std::istringstream names(interfaces);
  for (std::string name; std::getline(names, name, ',');) {
    if (if_nametoindex(name.c_str()) != 0) continue;
    fail(ErrorCode::invalid_argument, "interfaces (WEFT_INTERFACES) names '", name,
         "', which this host does not have");
  }
}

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

}  // namespace

Proxies::Proxies(const AllGather& all_gather, const Mesh& neighbours, const Device& device,
                 const Options& settings)
    : ledger_(neighbours.size()) {
  struct Wishes {
    int proxies;
    bool gpu_memory;
  };
  const int ranks = neighbours.size();
  const DeviceInfo& info = device.info();
  const Topology& topology = Topology::of_this_host();
  std::string cards;
  const std::vector<Wishes> wishes = on_every_rank(all_gather, ranks, [&] {
    require_to_exist(settings.interfaces.value_or(""));
    cards = choose_cards(settings, info, neighbours.place());
    const int spare =
        topology.cores_of_a_rank(static_cast<int>(neighbours.neighbours().size())) - 1;
    // An RDMA card needs no core to copy.
    const int proxies = has_rdma_port(cards) ? 1 : std::clamp(spare, 1, device::most_proxies);
    const bool is_safe =
        device.sees_finished_rdma_writes() && reaches_gpu_memory(cards, info.backend);
    return Wishes{settings.proxies.value_or(proxies),
                  info.backend != Backend::cpu && settings.gpu_direct.value_or(is_safe)};
  });
  reaches_gpu_ = std::ranges::all_of(wishes, &Wishes::gpu_memory);

  const auto prepare = [&device, &topology, uses_gpu = reaches_gpu_] {
    topology.bind_near(device.info());
    if (uses_gpu) device.adopt_thread();
  };
  while (proxies() < std::ranges::min(wishes, {}, &Wishes::proxies).proxies) {
    std::unique_ptr<Fabric> fabric;
    Fabric::Address address;
    const auto lengths = on_every_rank(all_gather, ranks, [&] {
      fabric = open_fabric(neighbours.rank(), cards, info.backend, reaches_gpu_, ledger_);
      return (address = fabric->address()).size();
    });
    fabric->learn(gather_addresses(all_gather, ranks, address, std::ranges::max(lengths)));
    together(all_gather, ranks,
             [&] { all_.push_back(std::make_unique<Proxy>(std::move(fabric), ranks, prepare)); });
  }
}

void Proxies::attend(const std::shared_ptr<device::Desk>& desks, const Wire& wire) {
  for (int proxy = 0; proxy < proxies(); ++proxy) {
    all_[proxy]->attend({desks, desks.get() + proxy}, wire);
  }
}

std::optional<Network::Fault> Proxies::fault() const {
  std::optional<Fault> chosen;
  for (const auto& proxy : all_) {
    auto fault = proxy->fault();
    // A disagreement makes the peer leave, so it is the cause if both are there.
    if (fault && (!chosen || fault->code == ErrorCode::mismatch)) chosen = std::move(fault);
  }
  return chosen;
}

std::vector<int> Proxies::late_ranks() const {
  std::set<int> ranks;
  for (const auto& proxy : all_) {
    for (const int rank : proxy->late_ranks()) ranks.insert(rank);
  }
  return {ranks.begin(), ranks.end()};
}

// The first has connections to the most ranks, which so hear the reason before they see a loss.
void Proxies::leave(Parting why) {
  const std::shared_future<void> first_has_left = first().leave(why, {});
  for (const auto& proxy : all_) proxy->leave(why, first_has_left);
}

Parting Proxies::parting_of(int rank) const {
  for (const auto& proxy : all_) {
    if (const auto why = proxy->parting_of(rank)) return *why;
  }
  return {};
}

}  // namespace weft
