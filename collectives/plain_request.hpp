#pragma once

#include <string_view>

#include "collectives/arguments.hpp"
#include "collectives/plain_job.hpp"
#include "weft/communicator.hpp"

namespace weft {

/// A rank's input or output.
struct Side {
  const void* data;
  Index pitch = 0;
};

/// A plain collective as its caller describes it.
struct PlainRequest {
  Call description;
  Traffic traffic;
  Side send;
  Side recv;
  Reduction reduction{};
};

/// Checks the reduction and the buffers, plans, and submits. The caller has the Turn.
void submit(detail::State& state, const PlainRequest& request, Stream stream);

}  // namespace weft
