#pragma once

#include <memory>
#include <vector>

#include "src/device.hpp"
#include "src/mesh.hpp"
#include "transport/proxy.hpp"

namespace weft {

/// A rank's proxies. One thread cannot fill a fast link over TCP, so there may be several; the nth
/// talks to the nth of other ranks. The first also serves the mesh and messages.
class Proxies final : public Network {
 public:
  /// Collective. The device must outlive them.
  Proxies(const AllGather& all_gather, const Mesh& neighbours, const Device& device,
          const Options& settings);
  Proxies(const Proxies&) = delete;
  Proxies& operator=(const Proxies&) = delete;
  ~Proxies() override { leave({}); }

  [[nodiscard]] int proxies() const override { return static_cast<int>(all_.size()); }
  [[nodiscard]] bool reaches_gpu() const override { return reaches_gpu_; }
  void attend(const std::shared_ptr<device::Desk>& desks, const Wire& wire) override;
  void forward_puts(std::shared_ptr<device::PutDesk> desk, const std::vector<int>& ranks) override {
    first().forward_puts(std::move(desk), ranks);
  }
  void expect(int proxy, int orders) override { all_.at(proxy)->expect(orders); }
  void expect_replays(int proxy) override { all_.at(proxy)->expect_replays(); }
  [[nodiscard]] std::optional<Fault> fault() const override;
  [[nodiscard]] std::vector<int> late_ranks() const override;
  [[nodiscard]] const Ledger& ledger() const override { return ledger_; }
  [[nodiscard]] std::string link_to(int rank) override { return first().link_to(rank); }

  [[nodiscard]] Proxy& first() const { return *all_.front(); }
  void leave(Parting why);
  [[nodiscard]] Parting parting_of(int rank) const;

 private:
  Ledger ledger_;
  std::vector<std::unique_ptr<Proxy>> all_;
  bool reaches_gpu_ = false;
};

}  // namespace weft
