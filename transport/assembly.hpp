#pragma once

#include "src/state.hpp"
#include "src/stopwatch.hpp"
#include "weft/connect.hpp"

namespace weft {

/// Makes a communicator of ranks that know their devices. Collective; if one fails, all do.
Communicator assemble(const AllGather& all_gather, int rank, int size, const DeviceInfo& info,
                      detail::Heritage heritage, Stopwatch stopwatch);

/// The settings of a communicator that is made from `parent`. Throws if an option is wrong.
Options child_settings(const Options& options, const detail::State& parent);

}  // namespace weft
