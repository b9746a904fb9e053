#include "transport/clerk.hpp"

#include <gtest/gtest.h>

#include <memory>

namespace test {
namespace {

using namespace weft;
using device::Order;

/// Finishes nothing by itself.
struct StillFabric final : Fabric {
  [[nodiscard]] Address address() const override { return {}; }
  [[nodiscard]] const std::map<int, Parting>& partings() const override { return none; }
  void learn(std::vector<Address> /*addresses*/) override {}
  void enrol(const Network::Wire& /*wire*/) override {}
  void start(Transfer& transfer) override { started.push_back(&transfer); }
  bool progress() override { return false; }
  void sleep(std::chrono::microseconds /*longest*/, int /*bell*/) override {}
  void say_farewell(Parting /*why*/) override {}
  [[nodiscard]] std::optional<Network::Fault> fault() const override { return {}; }
  [[nodiscard]] std::vector<int> late_ranks() const override { return {}; }
  [[nodiscard]] std::string link_to(int /*rank*/) override { return {}; }

  std::vector<Transfer*> started;
  std::map<int, Parting> none;
};

TEST(Clerk, CountsNothingAsDoneWhileTheFirstChunkIsDelayedAndCountsWrap) {
  constexpr std::uint32_t start = 0U - 2;
  StillFabric fabric;
  const auto desk = std::make_unique<device::Desk>();
  desk->posted = desk->done = start;
  Clerk clerk(fabric, *desk, {nullptr, 1 << 20}, 2);
  for (Index i = 0; i < 4; ++i) {
    desk->orders.at(desk->posted++ % device::Desk::most_orders) = {nullptr, i, 7, 1,
                                                                   Order::receive};
  }
  clerk.progress();
  ASSERT_EQ(fabric.started.size(), 4);
  for (Index i = 0; i < 4; ++i) EXPECT_EQ(fabric.started[i]->bytes, i);

  const auto done_after = [&](int chunk) {
    fabric.started[chunk]->done = true;
    clerk.progress();
    return desk->done - start;
  };
  EXPECT_EQ(done_after(1), 0);
  EXPECT_EQ(done_after(3), 0);
  EXPECT_EQ(done_after(0), 2);
  EXPECT_EQ(done_after(2), 4);
}

}  // namespace
}  // namespace test
