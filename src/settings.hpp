#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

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

/// Zero waits for ever.
inline std::chrono::milliseconds timeout_of(const Options& settings) {
  return settings.timeout.value_or(std::chrono::minutes(10));
}

/// Fills what `options` leaves out from the WEFT_* variables. Throws if a value is wrong.
Settings read_settings(const Options& options,
                       const Environment& environment = process_environment);

/// A message for each NAME=VALUE whose name looks like a setting's, but is none.
std::vector<std::string> misspelt_settings(const char* const* variables);

/// Fills what `options` leaves out from a parent's settings. Throws if a value is wrong.
Options inherit_settings(const Options& options, const Options& parent);

}  // namespace weft
