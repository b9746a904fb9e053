#pragma once

#include <cerrno>
#include <cstddef>
#include <ostream>
#include <sstream>
#include <string>
#include <system_error>

#include "weft/error.hpp"
#include "weft/shape.hpp"

namespace weft {

inline std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << shape.rows << 'x' << shape.columns;
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

/// Returns the result of a system call, or throws with errno's text.
template <class Result>
Result check_system(Result result, const char* doing) {
  if (result >= 0) return result;
  const int cause = errno;
  fail(cause == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::system, doing, ": ",
       std::generic_category().message(cause));
}

}  // namespace weft
