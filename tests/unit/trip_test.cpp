// Plans for jobs far larger than a test can start. Addresses are made up, and never used.

#include "collectives/trip.hpp"

#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "collectives/convoy.hpp"
#include "tests/support/data.hpp"

namespace test {
namespace {

using namespace weft;
using device::Order;

constexpr Index region_bytes = Index{1} << 40;
constexpr Index message_bytes = 2 << 20;

/// Region 0 is the wire, 1 the caller's buffers, and the others are shelves.
std::byte* region(Index number) {
  return reinterpret_cast<std::byte*>((number + 1) * region_bytes);  // NOLINT(*-int-to-ptr)
}

struct Scenario {
  Hosts hosts;
  Cargo::Form form;
  Shape block;
  std::optional<int> source{};
  std::optional<int> destination{};
};

Hosts even_hosts(int hosts, int ranks_each) {
  std::vector<int> labels(static_cast<std::size_t>(hosts) * ranks_each);
  for (int rank = 0; rank < std::ssize(labels); ++rank) labels[rank] = rank / ranks_each;
  return Hosts(labels);
}

/// The first trip of every rank, checked against each other.
class Survey {
 public:
  explicit Survey(const Scenario& scenario) : hosts_(scenario.hosts), arrived_(hosts_.count()) {
    Depot depot{{}, region(0)};
    for (int place = 0; place < hosts_.most(); ++place) depot.shelves.push_back(region(place + 2));
    const auto [rows, columns] = scenario.block;
    const Matrix block{region(1), Type::uint8, rows, columns, columns};
    const Cargo cargo{scenario.form,   scenario.block,
                      {block},         {block.part({1, 0, rows, columns})},
                      scenario.source, scenario.destination};
    piece_ = trip_shape(scenario.block, trip_bytes(hosts_, scenario.form, message_bytes), 1);
    for (int rank = 0; rank < hosts_.ranks(); ++rank) {
      const Terrain terrain{hosts_, rank, depot};
      Trip trip = plan_trip(terrain, cargo, intersect(all_of(piece_), all_of(scenario.block)), 0);
      add_greetings(terrain, trip);
      follow(rank, trip);
    }
    EXPECT_EQ(orders_[Order::send], orders_[Order::receive]);
  }

  [[nodiscard]] Index piece_bytes() const { return piece_.elements(); }
  [[nodiscard]] Index most_arrived() const { return std::ranges::max(arrived_); }
  [[nodiscard]] int waves() const { return waves_; }
  [[nodiscard]] int most_orders() const { return most_orders_; }

 private:
  static void expect_in_bay(const std::byte* start, Index bytes) {
    const auto address = reinterpret_cast<Index>(start);
    if (address / region_bytes == 2) return;
    EXPECT_LE(address % region_bytes + bytes, Depot::bay_bytes);
  }

  void follow(int rank, const Trip& trip) {
    int wave = 0;
    int orders = 0;
    std::vector<int> meetings;
    for (const auto& step : trip) {
      wave += std::holds_alternative<Wave>(step) ? 1 : 0;
      if (std::holds_alternative<Meeting>(step)) meetings.push_back(wave);
      if (const auto* haul = std::get_if<Haul>(&step)) {
        expect_in_bay(haul->to.data, (haul->rows - 1) * haul->to.pitch + haul->bytes);
      }
      const auto* posting = std::get_if<Posting>(&step);
      if (posting == nullptr) continue;
      const Message& message = posting->message;
      const int peer = message.peer;
      const bool sends = posting->kind == Order::send;
      expect_in_bay(message.data, message.bytes);
      EXPECT_FALSE(hosts_.together(rank, peer));
      orders_[posting->kind][{sends ? rank : peer, sends ? peer : rank, wave}].push_back(
          message.bytes);
      if (!sends) arrived_[hosts_.host_of(rank)] += message.bytes;
      most_orders_ = std::max(most_orders_, ++orders);
    }
    EXPECT_EQ(wave, rank == 0 ? waves_ = wave : waves_);
    EXPECT_EQ(meetings, meetings_.emplace(hosts_.host_of(rank), meetings).first->second);
  }

  const Hosts& hosts_;
  Shape piece_;
  std::map<Order::Kind, std::map<std::array<int, 3>, std::vector<Index>>> orders_;
  std::map<int, std::vector<int>> meetings_;  ///< By host: after which waves they come.
  std::vector<Index> arrived_;                ///< By host.
  int waves_ = 0;
  int most_orders_ = 0;
};

TEST(Trips, OfAnyPlacementFitTheirBaysAndMeetEachOther) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Index hosts = dice.between(2, dice.pick({3, 6, 40}));
    std::vector<int> labels(hosts);
    std::iota(labels.begin(), labels.end(), 0);
    for (Index more = dice.between(0, dice.pick({3, 60})); more > 0; --more) {
      const auto label = static_cast<int>(dice.between(0, seed % 3 == 0 ? 0 : hosts - 1));
      labels.insert(labels.begin() + dice.between(0, std::ssize(labels)), label);
    }
    Scenario scenario{Hosts(labels),
                      dice.pick({Cargo::whole, Cargo::gathered, Cargo::scattered, Cargo::paired}),
                      {dice.between(1, dice.pick({1, 9, 5000})),
                       dice.between(0, dice.pick({70, 40'000, 1 << 26}))}};
    if (scenario.form == Cargo::whole && !dice.one_in(3)) {
      (dice.one_in(2) ? scenario.source : scenario.destination) =
          dice.between(0, std::ssize(labels) - 1);
    }
    std::ignore = Survey(scenario);
  }
}

TEST(Trips, ALargeBlockReachesEachHostOnce) {
  for (const int hosts : {2, 3, 8}) {
    const Hosts job = even_hosts(hosts, 4);
    const auto expect_blocks = [&](const Scenario& scenario, double blocks) {
      const Survey survey(scenario);
      EXPECT_NEAR(
          static_cast<double>(survey.most_arrived()) / static_cast<double>(survey.piece_bytes()),
          blocks, blocks / 100)
          << hosts << " hosts, form " << scenario.form;
    };
    const Shape large{1, 1 << 28};
    expect_blocks({job, Cargo::whole, large}, 2.0 * (hosts - 1) / hosts);
    expect_blocks({job, Cargo::whole, large, 5}, 1);
    expect_blocks({job, Cargo::gathered, large}, 4 * (hosts - 1));
    expect_blocks({job, Cargo::scattered, large}, 4 * (hosts - 1));
    expect_blocks({job, Cargo::paired, large}, 16 * (hosts - 1));
  }
}

TEST(Trips, ShortOnesTakeAWaveForEachPowerOfFourHosts) {
  for (const auto& [hosts, waves] : {std::pair(2, 1), {4, 1}, {5, 2}, {16, 2}, {17, 3}, {128, 4}}) {
    const Hosts job = even_hosts(hosts, 2);
    for (const Cargo::Form form : {Cargo::whole, Cargo::gathered, Cargo::scattered}) {
      const Survey survey({job, form, {1, 64}});
      EXPECT_EQ(survey.waves(), waves) << hosts << " hosts, form " << form;
      EXPECT_LE(survey.most_orders(), 9 * waves + 2);
    }
  }
}

TEST(Trips, OfTheLargestJobFitTheirBaysAndTheDesk) {
  const Hosts job = even_hosts(max_job_ranks / 8, 8);
  for (const Cargo::Form form : {Cargo::whole, Cargo::scattered}) {
    EXPECT_LE(Survey({job, form, {1, 1 << 28}}).most_orders(),
              device::Desk::most_orders / Depot::bays);
  }
}

}  // namespace
}  // namespace test
