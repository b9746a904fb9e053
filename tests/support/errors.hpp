#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "weft/error.hpp"

namespace test {

/// Whether `action` throws a weft::Error of this code whose message holds all the phrases.
inline testing::AssertionResult fails(weft::ErrorCode code,
                                      std::initializer_list<std::string_view> phrases,
                                      const std::function<void()>& action) {
  try {
    action();
  } catch (const weft::Error& error) {
    bool fits = error.code() == code;
    for (const auto phrase : phrases) {
      fits &= std::string_view(error.what()).find(phrase) != std::string_view::npos;
    }
    return testing::AssertionResult(fits)
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

inline testing::AssertionResult refuses(std::string_view phrase,
                                        const std::function<void()>& action) {
  return fails(weft::ErrorCode::invalid_argument, {phrase}, action);
}

}  // namespace test
