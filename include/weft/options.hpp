#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "weft/export.hpp"

namespace weft {

enum class Backend { cpu, cuda, hip };
enum class LogLevel { debug, info, warn, error, off };

WEFT_API std::string_view to_string(Backend backend);

/// Between the ranks of one host.
enum class Transport {
  automatic,  ///< Their devices' memory if a test transfer arrives, and else:
  host,       ///< pinned host memory.
};

/// A communicator's settings. One that is left out comes from the environment variable named
/// beside it, and failing that has the default of docs/settings.md.
struct Options {
  std::optional<Backend> backend{};                    ///< WEFT_BACKEND
  std::optional<int> device{};                         ///< WEFT_DEVICE
  std::optional<std::chrono::milliseconds> timeout{};  ///< WEFT_TIMEOUT; zero waits for ever
  std::optional<std::size_t> heap_limit{};             ///< WEFT_HEAP_LIMIT, in bytes per rank
  std::optional<int> teams{};                          ///< WEFT_TEAMS: SMs, or CPU threads
  std::optional<LogLevel> log_level{};                 ///< WEFT_LOG, for the whole process
  std::optional<Transport> transport{};                ///< WEFT_TRANSPORT
  std::optional<std::string> host_id{};     ///< WEFT_HOST_ID: ranks that differ share no memory
  std::optional<std::string> interfaces{};  ///< WEFT_INTERFACES: as in "eth0,eth1"
  std::optional<bool> gpu_direct{};         ///< WEFT_GPU_DIRECT: the network uses GPU memory
  std::optional<int> proxies{};             ///< WEFT_PROXIES: threads that drive the network
};

}  // namespace weft
