#pragma once

#include <span>

#include "collectives/submit.hpp"

// Turns checked operations into launches on one stream.

namespace weft {

/// The small ones go first, and together.
void launch_collectives(detail::State& state, std::span<const Collective> collectives,
                        Stream stream);

/// Throws if the messages could never all finish, or are too many.
void check_messages(const detail::State& state, std::span<const Message> messages);
void launch_messages(detail::State& state, std::span<const Message> messages, Stream stream);

}  // namespace weft
