#include "src/free_ranges.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/data.hpp"

namespace {

TEST(FreeRanges, AgreesWithAMapOfBytes) {
  test::Dice dice(1);
  std::string used(300, '.');
  weft::FreeRanges ranges(used.size());
  std::vector<std::pair<std::size_t, std::size_t>> taken;
  for (int step = 0; step < 5000 || !taken.empty(); ++step) {
    if (step < 5000 && (taken.empty() || dice.one_in(2))) {
      const std::size_t bytes = dice.between(1, 60);
      const std::size_t first_fit = used.find(std::string(bytes, '.'));
      ASSERT_EQ(ranges.take(bytes).value_or(std::string::npos), first_fit);
      if (first_fit == std::string::npos) continue;
      used.replace(first_fit, bytes, bytes, '#');
      taken.emplace_back(first_fit, bytes);
    } else {
      const auto chosen = taken.begin() + dice.between(0, std::ssize(taken) - 1);
      ranges.give_back(chosen->first, chosen->second);
      used.replace(chosen->first, chosen->second, chosen->second, '.');
      taken.erase(chosen);
    }
    ASSERT_EQ(ranges.unused(), taken.empty());
  }
}

}  // namespace
