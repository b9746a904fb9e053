#include "src/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>

#include "weft/device/desk.hpp"

namespace weft {

namespace {

using std::chrono::milliseconds;
using Units = std::map<std::string, double>;

std::string without_spaces(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

std::string normalised(std::string text) {
  text = without_spaces(std::move(text));
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

template <class T>
std::optional<T> choose(const std::string& text, const std::map<std::string, T>& choices) {
  const auto found = choices.find(text);
  return found == choices.end() ? std::nullopt : std::optional<T>(found->second);
}

/// A number that is not negative, times its unit.
std::optional<double> quantity(const std::string& text, const Units& units) {
  double value = -1;
  const char* unit = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  value *= choose(unit, units).value_or(NAN);
  return value >= 0 && value < 0x1p62 ? std::optional(value) : std::nullopt;
}

std::optional<int> whole_number(const std::string& text) {
  const auto value = quantity(text, {{"", 1}});
  if (!value || *value > 1e9 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<int>(*value);
}

std::optional<std::size_t> size(const std::string& text) {
  Units units{{"", 1}, {"b", 1}};
  double factor = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    factor *= 1024;
    units[prefix] = units[prefix + "b"] = units[prefix + "i"] = units[prefix + "ib"] = factor;
  }
  const auto bytes = quantity(text, units);
  return bytes ? std::optional(static_cast<std::size_t>(*bytes)) : std::nullopt;
}

std::optional<milliseconds> duration(const std::string& text) {
  if (choose<int>(text, {{"none", 0}, {"off", 0}})) return milliseconds(0);
  const auto seconds = quantity(
      text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (!seconds || *seconds > 1e9) return std::nullopt;
  return milliseconds(*seconds > 0 ? std::max(1L, std::lround(*seconds * 1000)) : 0);
}

std::optional<std::optional<Backend>> backend(const std::string& text) {
  return choose<std::optional<Backend>>(
      text, {{"auto", {}}, {"cpu", Backend::cpu}, {"cuda", Backend::cuda}, {"hip", Backend::hip}});
}

std::optional<Transport> transport(const std::string& text) {
  return choose<Transport>(text, {{"auto", Transport::automatic}, {"host", Transport::host}});
}

std::optional<std::optional<bool>> switch_position(const std::string& text) {
  return choose<std::optional<bool>>(
      text, {{"auto", {}}, {"on", true}, {"1", true}, {"off", false}, {"0", false}});
}

std::optional<LogLevel> log_level(const std::string& text) {
  using enum LogLevel;
  return choose<LogLevel>(text, {{"debug", debug},
                                 {"info", info},
                                 {"warn", warn},
                                 {"warning", warn},
                                 {"error", error},
                                 {"off", off}});
}

}  // namespace

std::optional<std::string> process_environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

Settings read_settings(const Options& options, const Environment& environment) {
  const auto fill = [&](auto& setting, const char* name, const auto& parse, const char* expected) {
    const auto text = environment(name);
    if (setting || !text) return;
    const auto value = parse(normalised(*text));
    if (!value) fail(ErrorCode::invalid_argument, name, " is '", *text, "'; expected ", expected);
    setting = *value;  // NOLINT(bugprone-optional-value-conversion): "auto" is an inner nullopt.
  };
  Options all = options;
  fill(all.backend, "WEFT_BACKEND", backend, "auto, cpu, cuda or hip");
  fill(all.device, "WEFT_DEVICE", whole_number, "a device number");
  fill(all.timeout, "WEFT_TIMEOUT", duration, "a time such as 500ms, 30s or 10min, or none");
  fill(all.heap_limit, "WEFT_HEAP_LIMIT", size, "a size such as 64M or 1.5GiB");
  fill(all.teams, "WEFT_TEAMS", whole_number, "a whole number");
  fill(all.transport, "WEFT_TRANSPORT", transport, "auto or host");
  fill(all.gpu_direct, "WEFT_GPU_DIRECT", switch_position, "auto, on or off");
  if (!all.host_id) all.host_id = environment("WEFT_HOST_ID");
  if (!all.interfaces) all.interfaces = environment("WEFT_INTERFACES");
  if (all.interfaces) all.interfaces = without_spaces(*all.interfaces);
  fill(all.proxies, "WEFT_PROXIES", whole_number, "a whole number");
  fill(all.log_level, "WEFT_LOG", log_level, "debug, info, warn, error or off");

  all.timeout = timeout_of(all);
  if (all.timeout < milliseconds(0)) fail(ErrorCode::invalid_argument, "timeout is negative");
  if (const int proxies = all.proxies.value_or(1); proxies < 1 || proxies > device::most_proxies) {
    fail(ErrorCode::invalid_argument, "proxies (WEFT_PROXIES) is ", proxies, "; expected 1 to ",
         device::most_proxies);
  }
  if (const int teams = all.teams.value_or(1); teams < 1 || teams > 1024) {
    fail(ErrorCode::invalid_argument, "teams (WEFT_TEAMS) is ", teams, "; expected 1 to 1024");
  }
  return {all, all.log_level.value_or(LogLevel::warn)};
}

std::vector<std::string> misspelt_settings(const char* const* variables) {
  std::vector<std::string> names;
  std::string all;
  read_settings({}, [&](const char* name) {
    all += concat(all.empty() ? "" : ", ", names.emplace_back(name));
    return std::nullopt;
  });
  std::vector<std::string> messages;
  for (; *variables != nullptr; ++variables) {
    const std::string_view variable = *variables;
    const std::string name(variable.substr(0, variable.find('=')));
    if (!normalised(name).starts_with("weft_") || std::ranges::count(names, name) > 0) continue;
    messages.push_back(concat(name, " is no setting, and is ignored; the settings are ", all));
  }
  return messages;
}

Options inherit_settings(const Options& options, const Options& parent) {
  const auto pick = [&](auto member) { return options.*member ? options.*member : parent.*member; };
  const Options all{pick(&Options::backend),    pick(&Options::device),  pick(&Options::timeout),
                    pick(&Options::heap_limit), pick(&Options::teams),   pick(&Options::log_level),
                    pick(&Options::transport),  pick(&Options::host_id), pick(&Options::interfaces),
                    pick(&Options::gpu_direct), pick(&Options::proxies)};
  return read_settings(all, [](const char*) { return std::nullopt; }).options;
}

}  // namespace weft
