#pragma once

#include <cstddef>
#include <optional>

#include "src/device.hpp"

// The CPU back end's memory.

namespace weft::pages {

/// Private and zeroed.
Memory allocate(std::size_t bytes);
/// Zeroed, in a file that has no name.
SharedMemory allocate_shared(std::size_t bytes);
Memory map(const Descriptor& file, std::size_t bytes);

/// Moves a range into such a file, keeping its address and contents; releasing the result makes it
/// private again. Nothing unless the range has whole pages of private anonymous memory to itself.
std::optional<SharedMemory> share(std::byte* start, std::size_t bytes);

}  // namespace weft::pages
