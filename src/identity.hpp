#pragma once

#include <sys/random.h>

#include <cstdint>
#include <string>

#include "src/text.hpp"

namespace weft {

/// Plain data that nobody can guess.
template <class T>
T random_bits() {
  T bits{};
  check_system(getentropy(&bits, sizeof(bits)), "drawing random bits");
  return bits;
}

/// Tells this process from all others. A pid does not: containers and hosts repeat them.
std::uint64_t this_process();

/// For messages and hints; hosts may share one.
std::string host_name();

}  // namespace weft
