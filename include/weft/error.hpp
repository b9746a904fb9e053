#pragma once

#include <stdexcept>
#include <string>

#include "weft/export.hpp"

namespace weft {

enum class ErrorCode {
  invalid_argument,  ///< Nothing was started; the communicator stays usable.
  out_of_memory,     ///< Nothing was allocated; the communicator stays usable.
  unsupported,       ///< This build or machine cannot do what was asked.
  system,            ///< The operating system or the GPU runtime refused.
  timeout,           ///< A peer did not arrive in time.
  peer_lost,         ///< A peer died, failed or left.
  mismatch,          ///< The ranks made different calls.
  aborted,           ///< Communicator::abort was called.
};

/// Every failure that Weft reports. The message says what to change.
class WEFT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace weft
