// Memory that a window makes zero-copy on every back end.

#include <sys/mman.h>

#include <map>
#include <mutex>
#include <utility>

#include "nccl/api.hpp"
#include "nccl/errors.hpp"
#include "nccl/immortal.hpp"
#include "nccl/runtime.hpp"
#include "nccl/settings.hpp"

namespace weft::nccl {

namespace {

/// GPUs export whole pages of this size; a smaller piece would expose its neighbours.
constexpr std::size_t page_bytes = 2UL << 20;
constexpr std::size_t max_bytes = 1UL << 60;

struct Allocations {
  std::mutex mutex;
  std::map<const void*, Memory> by_start;

  void keep(Memory memory) {
    const void* start = memory.get();
    const std::scoped_lock lock(mutex);
    by_start.emplace(start, std::move(memory));
  }

  /// Freeing waits for the device, so the caller does it, without the lock.
  Memory take(const void* start) {
    const std::scoped_lock lock(mutex);
    auto entry = by_start.extract(start);
    require(!entry.empty(), "ptr is not from ncclMemAlloc, or has been freed");
    return std::move(entry.mapped());
  }
};

Memory allocate_on_host(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw Error(ErrorCode::out_of_memory, "the host is out of memory");
  return {static_cast<std::byte*>(pages), [bytes](std::byte* start) { munmap(start, bytes); }};
}

}  // namespace

Result ncclMemAlloc(void** memory, std::size_t bytes) {
  return guarded(__func__, [&] {
    output(memory) = nullptr;
    require(bytes <= max_bytes, "size is too large");
    if (bytes == 0) return;
    const std::size_t padded = round_up(bytes, page_bytes);
    Memory made = on_cpu() ? allocate_on_host(padded) : allocate_on_gpu(padded);
    *memory = made.get();
    immortal<Allocations>().keep(std::move(made));
  });
}

Result ncclMemFree(void* memory) {
  return guarded(__func__, [&] {
    if (memory != nullptr) immortal<Allocations>().take(memory).reset();
  });
}

}  // namespace weft::nccl
