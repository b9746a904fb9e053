#pragma once

#include <span>

#include "collectives/submit.hpp"

// Launches plain collectives and messages on a communicator that spans hosts.

namespace weft {

void launch_across_hosts(detail::State& state, std::span<const Collective> collectives,
                         std::span<const PlainCall> signed_calls, Stream stream);

/// Hands the messages for other hosts to the proxy, and makes `job` serve it.
void post_messages(detail::State& state, std::span<const Message> remote, MessageJob& job,
                   Stream stream);

}  // namespace weft
