#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

#include "weft/export.hpp"

namespace weft {

enum class Backend { cpu, cuda, hip };
enum class LogLevel { debug, info, warn, error, off };

WEFT_API std::string_view to_string(Backend backend);

/// A communicator's settings. One that is left out comes from the environment variable named
/// beside it, and failing that has the default of docs/settings.md.
struct Options {
  std::optional<Backend> backend{};                    ///< WEFT_BACKEND
  std::optional<int> device{};                         ///< WEFT_DEVICE
  std::optional<std::chrono::milliseconds> timeout{};  ///< WEFT_TIMEOUT; zero waits for ever
  std::optional<std::size_t> heap_limit{};             ///< WEFT_HEAP_LIMIT, in bytes per rank
  std::optional<int> teams{};                          ///< WEFT_TEAMS: SMs, or CPU threads
  std::optional<LogLevel> log_level{};                 ///< WEFT_LOG, for the whole process
};

}  // namespace weft
