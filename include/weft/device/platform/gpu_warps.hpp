#pragma once

// Teams that are smaller than a block.

namespace weft::device::inline WEFT_PLATFORM {

struct WarpTeam : GpuLanes<crew_lanes> {
  WEFT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % crew_lanes); }
  WEFT_DEVICE static void sync() { sync_crew(); }
  WEFT_DEVICE static bool any(bool vote) {
    sync();
    return any_in_crew(vote);
  }
};

struct LoneLane : GpuLanes<1> {
  WEFT_DEVICE static int lane() { return 0; }
  WEFT_DEVICE static void sync() {}
  WEFT_DEVICE static bool any(bool vote) { return vote; }
};

}  // namespace weft::device::inline WEFT_PLATFORM
