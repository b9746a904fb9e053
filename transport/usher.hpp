#pragma once

#include <chrono>
#include <string>

#include "transport/invitation.hpp"

namespace weft {

/// Starts a thread that serves all-gathers to the ranks of one communicator. It ends when one of
/// them hangs up or is at fault, which it tells the others, or if none comes within `patience`.
/// Other hosts reach it through `interfaces`, if those are given.
Invitation start_usher(std::chrono::milliseconds patience,
                       const std::optional<std::string>& interfaces);

}  // namespace weft
