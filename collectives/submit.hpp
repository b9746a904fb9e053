#pragma once

#include <span>

#include "collectives/plain_plan.hpp"
#include "src/state.hpp"

// Starts checked operations, or keeps them for the end of the thread's group. The caller has the
// communicator's Turn.

namespace weft {

struct Collective {
  Call description;
  PlainCall call{};
  BulkJob::Published buffers{};
  PlainPlan plan{};
  bool is_barrier = false;
};

void submit(detail::State& state, const Collective& collective, Stream stream);
/// The messages progress together.
void submit(detail::State& state, std::span<const Message> messages, Stream stream);

bool in_group();

}  // namespace weft
