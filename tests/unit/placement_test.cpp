#include "src/placement.hpp"

#include <gtest/gtest.h>

namespace {

using weft::Seat;
using Numbers = std::vector<int>;

std::vector<Seat> seats(int ranks, int gpus) {
  Seat seat{.device_count = gpus, .job_size = ranks};
  for (int gpu = 0; gpu < gpus; ++gpu) seat.devices.at(gpu) = 100 + gpu;
  std::vector<Seat> all(ranks, seat);
  for (int rank = 0; rank < ranks; ++rank) all[rank].process = all[rank].job_rank = rank;
  return all;
}

void expect_placement(const std::vector<Seat>& all, const Numbers& devices,
                      const Numbers& sharers) {
  std::pair<Numbers, Numbers> got;
  for (const weft::Assignment& assignment : assign_devices(all)) {
    got.first.push_back(assignment.device);
    got.second.push_back(assignment.sharers);
  }
  EXPECT_EQ(got, std::pair(devices, sharers));
}

TEST(Placement, RanksGetTheGpusOfTheirOwnSocket) {
  auto all = seats(4, 4);
  for (int rank = 0; rank < 4; ++rank) all[rank].near = rank % 2 == 0 ? 0b0011 : 0b1100;
  expect_placement(all, {0, 2, 1, 3}, {1, 1, 1, 1});
}

TEST(Placement, AFarGpuIsBetterThanASharedOne) {
  auto all = seats(2, 2);
  all[0].near = all[1].near = 0b10;
  expect_placement(all, {1, 0}, {1, 1});
}

TEST(Placement, SurplusRanksShareEvenly) {
  expect_placement(seats(4, 2), {0, 1, 0, 1}, {2, 2, 2, 2});
}

TEST(Placement, ARanksOwnChoiceStands) {
  auto all = seats(2, 2);
  all[1].wanted = 0;
  expect_placement(all, {1, 0}, {1, 1});
}

TEST(Placement, RanksThatEachSeeTheirOwnGpuAsDeviceZeroDoNotShare) {
  auto all = seats(2, 1);
  all[1].devices[0] = 7;
  all[0].job_size = all[1].job_size = 8;
  expect_placement(all, {0, 0}, {1, 1});
}

TEST(Placement, PartOfAJobLeavesRoomForTheRest) {
  const auto on_four = seats(4, 4);
  expect_placement({on_four[2], on_four[3]}, {2, 3}, {1, 1});
  const auto on_one = seats(4, 1);
  expect_placement({on_one[0], on_one[2]}, {0, 0}, {4, 4});
}

TEST(Placement, ALoneRankStaysOnTheGpuOfItsProcess) {
  auto all = seats(2, 2);
  all[0].accustomed = 1;
  expect_placement(all, {1, 0}, {1, 1});
}

std::vector<Seat> threads_of(const Seat& process, int threads) {
  std::vector<Seat> all(threads, process);
  for (Seat& seat : all) seat.accustomed = 0;
  return all;
}

TEST(Placement, TheThreadsOfOneProcessSpreadOut) {
  expect_placement(threads_of(seats(1, 4)[0], 4), {0, 1, 2, 3}, {1, 1, 1, 1});
  expect_placement(threads_of(seats(1, 1)[0], 3), {0, 0, 0}, {3, 3, 3});
}

TEST(Placement, ThreadsLeaveRoomForThoseOfTheJobsOtherProcesses) {
  expect_placement(threads_of(seats(2, 4)[1], 2), {2, 3}, {1, 1});
  expect_placement(threads_of(seats(4, 1)[1], 2), {0, 0}, {8, 8});
}

TEST(Placement, HwlocFindsNoCardAtAnAddressThatHasNone) {
  std::vector<weft::DeviceInfo> gpus(2);
  gpus[0].pci_address = gpus[1].pci_address = "ffff:ff:1f.7";
  gpus[1].index = 1;
  gpus[1].uuid = "other";
  const Seat seat = describe_seat(gpus, -1, [](const char*) { return "3"; });
  EXPECT_EQ(seat.near, 0);
  EXPECT_NE(seat.devices[0], seat.devices[1]);
  EXPECT_EQ(seat.job_rank, 3);
}

}  // namespace
