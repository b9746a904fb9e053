#pragma once

#include <functional>
#include <string>

#include "src/report.hpp"

// Puts the answers of all ranks into words.

namespace weft {

/// As in "rank 3 (pid 1234 on alpha)".
using Namer = std::function<std::string(int rank)>;

/// Names the first few in full.
std::string names_of(const RankMask& ranks, const Namer& name);

/// The ranks at the root of a rank's wait: those that it waits for, directly or through others,
/// and that do not wait themselves. If there are none, those that it waits for directly.
RankMask holding_up(int rank, const Answers& answers);

/// A line for each thing that ranks are doing, each after a line break.
std::string side_by_side(const Answers& answers, const Namer& name);

}  // namespace weft
