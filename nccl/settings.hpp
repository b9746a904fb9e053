#pragma once

#include <string_view>

#include "nccl/abi.hpp"
#include "weft/options.hpp"

// The one place where NCCL's settings become Weft's. A WEFT_ variable wins over an NCCL_ one, and
// that over the program's configuration.

namespace weft::nccl {

struct Settings {
  Options options;
  bool blocking = true;
};

/// What the environment alone decides.
Options environment_options();

/// For a communicator on the calling thread's current device. `config` may be null.
Settings read_settings(const Config* config);

/// Whether pointers are the host's. Throws if there is no GPU and the CPU was not asked for.
bool on_cpu();

/// Writes a line to standard error, unless the log is off.
void print(std::string_view message);

}  // namespace weft::nccl
