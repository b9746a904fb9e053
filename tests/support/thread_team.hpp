#pragma once

#include <array>
#include <atomic>
#include <barrier>
#include <cstdint>
#include <thread>

#include "weft/device/platform.hpp"

namespace test {

/// A GPU's team on the CPU, with a thread for each lane.
template <int Lanes>
struct ThreadTeam {
  static constexpr int lanes = Lanes;
  static constexpr int copy_batch = 3;
  static constexpr int reduce_batch = 2;
  static constexpr int reduce_group = 4;

  static constexpr int warp_lanes = weft::device::crew_lanes;

  struct Warp {
    std::barrier<> barrier{warp_lanes};
    std::array<std::uint32_t, warp_lanes> words{};
  };

  struct Shared {
    std::barrier<> barrier{Lanes};
    std::atomic<int> votes = 0;
    std::array<Warp, Lanes / warp_lanes> warps;
  };

  [[nodiscard]] int lane() const { return number; }
  void sync() const { shared->barrier.arrive_and_wait(); }
  [[nodiscard]] bool any(bool vote) const {
    const int before = shared->votes;
    sync();
    shared->votes += vote ? 1 : 0;
    sync();
    return shared->votes != before;
  }
  [[nodiscard]] std::uint32_t shuffle(std::uint32_t word, int source) const {
    Warp& warp = shared->warps.at(number / warp_lanes);
    warp.words.at(number % warp_lanes) = word;
    warp.barrier.arrive_and_wait();
    word = warp.words.at(source);
    warp.barrier.arrive_and_wait();
    return word;
  }

  template <class Kernel>
  static void run(const Kernel& kernel) {
    Shared common;
    std::array<std::jthread, Lanes> threads;
    for (int i = 0; i < Lanes; ++i) threads.at(i) = std::jthread(kernel, ThreadTeam{i, &common});
  }

  int number;
  Shared* shared;
};

}  // namespace test
