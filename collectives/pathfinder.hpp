#pragma once

#include "collectives/itinerary.hpp"
#include "collectives/plain_plan.hpp"

namespace weft {

/// Whether the buffers of all ranks are open to their peers, which kernels learn only as they run.
struct Openness {
  bool inputs;
  bool outputs;
};

/// Fills in a rank's itinerary. `in_place` says whether its block for itself is where it belongs.
void find_path(const PlainPlan& plan, int rank, Openness open, bool in_place, Itinerary& itinerary);

}  // namespace weft
