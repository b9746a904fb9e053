#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "bench/bench.hpp"
#include "bench/dice.hpp"

// One random operation of a soak. The dice are alike on all ranks.

namespace bench {

/// Its inputs are in place, and its output is poisoned.
struct Trial {
  std::string description;
  Work launch;
  std::function<std::int64_t()> count_wrong;
};

/// Finds room for so many bytes, in elements of that size.
using Place = std::function<std::byte*(std::size_t bytes, Index element_bytes)>;

Config random_config(Dice& dice, int ranks, bool may_multiply);

/// A plain operation has at most `most_bytes` in a buffer. The context must outlive the result.
Trial prepare_trial(const Context& context, std::size_t most_bytes, Dice& dice, const Place& place);

}  // namespace bench
