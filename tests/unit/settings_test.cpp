#include "src/settings.hpp"

#include "tests/support/errors.hpp"

namespace {

using namespace std::chrono_literals;

weft::Settings with(const std::string& name, const std::string& value,
                    const weft::Options& options = {}) {
  return weft::read_settings(options, [&](const char* asked) {
    return asked == name ? std::optional(value) : std::nullopt;
  });
}

TEST(Settings, SizesAsPeopleTypeThem) {
  for (const char* text : {"64M", "64MiB", "64mb", " 64 M ", "65536k", "0.0625G", "67108864"}) {
    EXPECT_EQ(with("WEFT_HEAP_LIMIT", text).options.heap_limit, 64 << 20) << text;
  }
}

TEST(Settings, TimesAsPeopleTypeThem) {
  for (const char* text : {"90", "90s", "90 S", "1.5min", "1.5m", "90000ms", "0.025h"}) {
    EXPECT_EQ(with("WEFT_TIMEOUT", text).options.timeout, 90s) << text;
  }
  EXPECT_EQ(with("WEFT_TIMEOUT", "None").options.timeout, 0s);
  EXPECT_EQ(with("WEFT_TIMEOUT", "0.0001").options.timeout, 1ms);
  EXPECT_EQ(with("OTHER", "1").options.timeout, 10min);
}

TEST(Settings, NamesInAnyCase) {
  EXPECT_EQ(with("WEFT_BACKEND", "CUDA").options.backend, weft::Backend::cuda);
  EXPECT_EQ(with("WEFT_BACKEND", "Auto").options.backend, std::nullopt);
  EXPECT_EQ(with("WEFT_LOG", "INFO").log_level, weft::LogLevel::info);
}

TEST(Settings, OptionsWinOverTheEnvironment) {
  EXPECT_EQ(with("WEFT_TEAMS", "8").options.teams, 8);
  EXPECT_EQ(with("WEFT_TEAMS", "8", {.teams = 2}).options.teams, 2);
  EXPECT_EQ(with("WEFT_LOG", "info", {.log_level = weft::LogLevel::off}).log_level,
            weft::LogLevel::off);
}

TEST(Settings, AChildInheritsWhatItLeavesOut) {
  const weft::Options child = weft::inherit_settings({.teams = 2}, {.timeout = 5s, .teams = 8});
  EXPECT_EQ(child.teams, 2);
  EXPECT_EQ(child.timeout, 5s);
  EXPECT_EQ(child.heap_limit, std::nullopt);
}

TEST(Settings, AWrongValueIsNamed) {
  for (const char* name :
       {"WEFT_BACKEND", "WEFT_TIMEOUT", "WEFT_HEAP_LIMIT", "WEFT_TEAMS", "WEFT_LOG"}) {
    for (const char* text : {"lots", "-1", "1e99", "3 parsecs", " ", "nan"}) {
      EXPECT_TRUE(test::refuses(name, [&] { with(name, text); })) << name << '=' << text;
    }
  }
}

}  // namespace
