#include "nccl/settings.hpp"

#include <net/if.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <string>

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/runtime.hpp"
#include "weft/devices.hpp"

namespace weft::nccl {

namespace {

/// In lower case and without spaces; empty if it is not set.
std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  std::string text;
  for (const unsigned char letter : std::string_view(value != nullptr ? value : "")) {
    if (std::isspace(letter) == 0) text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

int number(const char* name, int otherwise) {
  const std::string text = variable(name);
  if (text.empty()) return otherwise;
  int value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem == std::errc() && *end == '\0') return value;
  throw Error(ErrorCode::invalid_argument,
              std::string(name) + " is '" + text + "'; expected a whole number");
}

std::optional<LogLevel> log_level() {
  if (!variable("WEFT_LOG").empty()) return std::nullopt;
  const std::string level = variable("NCCL_DEBUG");
  if (level == "trace") return LogLevel::debug;
  if (level == "info") return LogLevel::info;
  return level == "none" ? LogLevel::off : LogLevel::warn;
}

/// NCCL_SOCKET_IFNAME lists the beginnings of names; after "^" those to leave out, and after "="
/// whole names.
std::optional<std::string> interfaces() {
  const char* const value = std::getenv("NCCL_SOCKET_IFNAME");  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr || *value == '\0' || !variable("WEFT_INTERFACES").empty())
    return std::nullopt;
  std::string_view list = value;
  const auto take = [&](char sign) {
    return list.starts_with(sign) && (list.remove_prefix(1), true);
  };
  const bool excludes = take('^');
  const bool exact = take('=');
  const auto is_listed = [&](std::string_view name) {
    std::istringstream words{std::string(list)};
    for (std::string word; std::getline(words, word, ',');) {
      if (exact ? name == word : name.starts_with(word)) return true;
    }
    return false;
  };
  std::string chosen;
  const std::shared_ptr<struct if_nameindex> all(if_nameindex(), if_freenameindex);
  for (const auto* one = all.get(); one != nullptr && one->if_name != nullptr; ++one) {
    if (is_listed(one->if_name) != excludes)
      chosen.append(chosen.empty() ? "" : ",").append(one->if_name);
  }
  if (!chosen.empty()) return chosen;
  throw Error(ErrorCode::invalid_argument,
              "NCCL_SOCKET_IFNAME is '" + std::string(value) + "', which leaves no interface");
}

/// It is how a user tells that the preload has worked.
void announce_once() {
  static std::atomic_flag announced;
  if (variable("NCCL_DEBUG").empty() || announced.test_and_set()) return;
  print("NCCL version 2.28.9, served by Weft " WEFT_VERSION);
}

Config complete(const Config* given) {
  Config config;
  if (given == nullptr) return config;
  require(given->magic == Config::stamp, "config must start as NCCL_CONFIG_INITIALIZER");
  std::memcpy(static_cast<void*>(&config), given, std::min(given->size, sizeof(Config)));
  return config;
}

}  // namespace

Options environment_options() {
  announce_once();
  Options options{.log_level = log_level(), .interfaces = interfaces()};
  if (variable("WEFT_TIMEOUT").empty()) options.timeout = std::chrono::milliseconds(0);
  return options;
}

Settings read_settings(const Config* config) {
  const Config wishes = complete(config);
  const int blocking = number("NCCL_COMM_BLOCKING", wishes.blocking);
  const int blocks = number("NCCL_MAX_CTAS", wishes.max_blocks);
  require(blocking == Config::unset || blocking == 0 || blocking == 1,
          "blocking (NCCL_COMM_BLOCKING) must be 0 or 1");
  require(blocks == Config::unset || blocks > 0, "maxCTAs (NCCL_MAX_CTAS) must be positive");

  Settings settings{environment_options(), blocking != 0};
  if (on_cpu()) return settings;
  settings.options.device = current_gpu();
  if (blocks != Config::unset && variable("WEFT_TEAMS").empty()) {
    settings.options.teams = std::min(blocks, devices().front().multiprocessors);
  }
  return settings;
}

bool on_cpu() {
  if (variable("WEFT_BACKEND") == "cpu") return true;
  if (devices().front().backend != Backend::cpu) return false;
  throw Error(ErrorCode::system,
              "there is no GPU here, or Weft was built for none; with WEFT_BACKEND=cpu, this "
              "library works on host memory");
}

void print(std::string_view message) {
  if (log_level() == LogLevel::off || variable("WEFT_LOG") == "off") return;
  std::fprintf(stderr, "[weft-nccl] %.*s\n", static_cast<int>(message.size()), message.data());
}

Result ncclGetVersion(int* version) {
  return guarded(__func__, [&] { output(version) = version_code; });
}

// These make NCCL forget its variables. Here they are read afresh whenever they are needed.
void ncclResetDebugInit() {}
void ncclResetDebugInitInternal() {}

}  // namespace weft::nccl
