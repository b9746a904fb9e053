#pragma once

#include <functional>
#include <optional>
#include <string>

#include "src/log.hpp"
#include "weft/options.hpp"

namespace weft {

struct Settings {
  Options options;  ///< Its timeout is always set.
  LogLevel log_level = LogLevel::warn;
};

using Environment = std::function<std::optional<std::string>(const char* name)>;

/// An empty variable counts as unset.
std::optional<std::string> process_environment(const char* name);

/// Fills what `options` leaves out from the WEFT_* variables. Throws if a value is wrong.
Settings read_settings(const Options& options,
                       const Environment& environment = process_environment);

}  // namespace weft
