#pragma once

#include <string_view>

#include "src/text.hpp"
#include "weft/options.hpp"

namespace weft {

/// For the whole process. The log goes to standard error.
void set_log_level(LogLevel level);
bool logs(LogLevel level);
void write_log(LogLevel level, std::string_view message);

template <class... Parts>
void log(LogLevel level, const Parts&... parts) {
  if (logs(level)) write_log(level, concat(parts...));
}

}  // namespace weft
