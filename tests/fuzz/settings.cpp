// Reads an input's lines as the environment. Settings must come out within their bounds, or be
// refused with a message that names one.

#include "src/settings.hpp"

#include <cstdint>
#include <cstdlib>
#include <sstream>

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  std::istringstream input(std::string(data, data + size));
  std::vector<std::string> lines;
  for (std::string line; std::getline(input, line);) lines.push_back(line);
  std::vector<const char*> variables(lines.size() + 1);
  for (std::size_t i = 0; i < lines.size(); ++i) variables[i] = lines[i].c_str();
  for (const std::string& message : weft::misspelt_settings(variables.data())) {
    require(message.find("WEFT_TIMEOUT") != std::string::npos);
  }

  const auto environment = [&](const char* name) -> std::optional<std::string> {
    const std::string start = std::string(name) + '=';
    for (const std::string& line : lines) {
      if (line.starts_with(start)) return line.c_str() + start.size();
    }
    return std::nullopt;
  };
  const weft::Options read = weft::read_settings({}, environment).options;
  require(weft::timeout_of(read).count() >= 0 && read.device.value_or(0) >= 0);
  require(read.teams.value_or(1) >= 1 && read.teams.value_or(1) <= 1024);
  require(read.heap_limit.value_or(0) < std::size_t{1} << 62);
  require(weft::inherit_settings({}, read).timeout == read.timeout);
  return 0;
} catch (const weft::Error& error) {
  require(error.code() == weft::ErrorCode::invalid_argument);
  require(std::string_view(error.what()).find("WEFT_") != std::string_view::npos);
  return 0;
}
