#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "nccl/abi.hpp"
#include "weft/error.hpp"

// Turns exceptions into NCCL's results, and keeps the last one's text.

namespace weft::nccl {

inline void require(bool holds, const char* complaint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, complaint);
}

/// Where a function puts its answer.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

/// What `action` threw, if anything.
template <class Action>
std::optional<Error> failure_of(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& exception) {
    return Error(ErrorCode::system, exception.what());
  }
}

/// Keeps the error for ncclGetLastError. `report` also prints it.
Result remember(const Error& error);
Result report(std::string_view function, const Error& error);

/// Runs the body of an exported function. If it returns nothing, that means success.
template <class Body>
Result guarded(std::string_view function, const Body& body) {
  Result result{};
  const std::optional<Error> failure = failure_of([&] {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      result = Result::success;
    } else {
      result = body();
    }
  });
  return failure ? report(function, *failure) : result;
}

}  // namespace weft::nccl
