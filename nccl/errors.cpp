#include "nccl/errors.hpp"

#include <array>
#include <mutex>

#include "nccl/api.hpp"
#include "nccl/immortal.hpp"
#include "nccl/settings.hpp"

namespace weft::nccl {

namespace {

/// One for the process: PyTorch asks for it on another thread than the one that failed.
struct LastError {
  std::mutex mutex;
  std::string text;
};

Result result_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return Result::invalid_argument;
    case ErrorCode::out_of_memory:
    case ErrorCode::system: return Result::system_error;
    case ErrorCode::timeout:
    case ErrorCode::peer_lost: return Result::remote_error;
    case ErrorCode::unsupported:
    case ErrorCode::mismatch:
    case ErrorCode::aborted: return Result::invalid_usage;
  }
  return Result::internal_error;
}

}  // namespace

Result remember(const Error& error) {
  auto& last = immortal<LastError>();
  const std::scoped_lock lock(last.mutex);
  last.text = error.what();
  return result_of(error.code());
}

Result report(std::string_view function, const Error& error) {
  const Error named(error.code(), std::string(function) + ": " + error.what());
  print(named.what());
  return remember(named);
}

const char* ncclGetLastError(Comm* /*handle*/) {
  // Not a string: a program may ask from an exit handler, when those of its thread are gone.
  thread_local std::array<char, 1024> copy;
  auto& last = immortal<LastError>();
  const std::scoped_lock lock(last.mutex);
  copy.at(last.text.copy(copy.data(), copy.size() - 1)) = '\0';
  return copy.data();
}

const char* ncclGetErrorString(Result result) {
  switch (result) {
    case Result::success: return "no error";
    case Result::gpu_error: return "the GPU runtime failed";
    case Result::system_error: return "the system or the GPU runtime refused";
    case Result::internal_error: return "internal error";
    case Result::invalid_argument: return "invalid argument";
    case Result::invalid_usage: return "invalid usage";
    case Result::remote_error: return "a peer has died, failed or left, or is late";
    case Result::in_progress: return "in progress";
  }
  return "unknown result";
}

}  // namespace weft::nccl
