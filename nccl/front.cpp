// The library that programs load. It needs only the C library, and loads the rest at the first call
// and out of the program's sight. Preloaded directly, Weft's OpenBLAS would take the place of the
// program's own BLAS, and the system's libstdc++ that of a newer one which the program brings.

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "nccl/api.hpp"

namespace weft::nccl {

namespace {

constexpr const char* missing_core = "cannot load " WEFT_NCCL_CORE;

/// The core lies beside this file, wherever a link to that may be.
void* open_core() {
  Dl_info self{};
  std::array<char, PATH_MAX + sizeof(WEFT_NCCL_CORE)> path{};
  dladdr(missing_core, &self);
  char* slash =
      realpath(self.dli_fname, path.data()) != nullptr ? std::strrchr(path.data(), '/') : nullptr;
  std::memcpy(slash != nullptr ? slash + 1 : path.data(), WEFT_NCCL_CORE, sizeof(WEFT_NCCL_CORE));
  return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

void* look_up(const char* name) {
  void* core = open_core();
  void* function = core != nullptr ? dlsym(core, name) : nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
  if (function == nullptr) std::fprintf(stderr, "[weft-nccl] %s: %s\n", name, dlerror());
  return function;
}

template <class Answer>
Answer failure() {
  if constexpr (std::is_same_v<Answer, Result>) {
    return Result::system_error;
  } else if constexpr (std::is_same_v<Answer, const char*>) {
    return missing_core;
  } else {
    return Answer();
  }
}

/// The core's function of the same name as `Front`; null if there is none.
template <auto* Front>
decltype(Front) in_core(const char* name) {
  static constinit std::atomic<void*> found = nullptr;
  if (found == nullptr) found = look_up(name);
  return reinterpret_cast<decltype(Front)>(found.load());
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): they are types, names and whole lists.
#define WEFT_NCCL_FORWARD(Answer, symbol, name, parameters, arguments)   \
  extern "C" WEFT_API Answer symbol parameters {                         \
    const auto function = in_core<name>(#name);                          \
    return function != nullptr ? function arguments : failure<Answer>(); \
  }
// NOLINTEND(bugprone-macro-parentheses)

#include "nccl_functions.inc"

}  // namespace weft::nccl
