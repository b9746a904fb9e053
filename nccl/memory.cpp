#include "nccl/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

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

struct Allocation {
  struct Use {
    std::weak_ptr<Comm> comm;
    const Window* window;
  };

  Memory memory;
  std::size_t bytes;
  int device;
  std::vector<Use> uses{};

  void deregister() const {
    // A graph that uses it may still be running.
    if (!uses.empty()) await_gpu(device);
    for (const Use& use : uses) {
      if (const auto comm = use.comm.lock()) comm->windows.remove(use.window);
    }
  }
};

struct Allocations {
  std::mutex mutex;
  std::map<const void*, Allocation> by_start;

  void keep(Allocation allocation) {
    const void* start = allocation.memory.get();
    const std::scoped_lock lock(mutex);
    by_start.emplace(start, std::move(allocation));
  }

  /// Freeing waits for the device, so the caller does it, without the lock.
  Allocation take(const void* start) {
    const std::scoped_lock lock(mutex);
    auto entry = by_start.extract(start);
    require(!entry.empty(), "ptr is not from ncclMemAlloc, or has been freed");
    return std::move(entry.mapped());
  }

  /// Null unless this is the communicator's first use of an allocation.
  const Window* add_window(const void* pointer, Comm& comm) {
    const std::scoped_lock lock(mutex);
    const auto after = by_start.upper_bound(pointer);
    if (after == by_start.begin()) return nullptr;
    auto& [memory, bytes, device, uses] = std::prev(after)->second;
    const auto is_this = [&](const auto& use) { return use.comm.lock().get() == &comm; };
    if (pointer >= memory.get() + bytes || std::ranges::any_of(uses, is_this)) return nullptr;
    std::erase_if(uses, [](const auto& use) { return use.comm.expired(); });
    uses.push_back({comm.weak_from_this(), comm.windows.add({memory.get(), bytes})});
    return uses.back().window;
  }
};

Memory allocate_on_host(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw Error(ErrorCode::out_of_memory, "the host is out of memory");
  return {static_cast<std::byte*>(pages), [bytes](std::byte* start) { munmap(start, bytes); }};
}

}  // namespace

void register_allocation_around(const void* pointer, Comm& comm, Communicator& communicator) {
  if (communicator.device().backend == Backend::cpu) return;
  if (const Window* window = immortal<Allocations>().add_window(pointer, comm)) {
    beside_capture([&] { comm.windows.share_alone(window, communicator); });
  }
}

Result ncclMemAlloc(void** memory, std::size_t bytes) {
  return guarded(__func__, [&] {
    output(memory) = nullptr;
    require(bytes <= max_bytes, "size is too large");
    if (bytes == 0) return;
    const std::size_t padded = round_up(bytes, page_bytes);
    Memory made = on_cpu() ? allocate_on_host(padded) : allocate_on_gpu(padded);
    *memory = made.get();
    immortal<Allocations>().keep({std::move(made), padded, on_cpu() ? 0 : current_gpu()});
  });
}

Result ncclMemFree(void* memory) {
  return guarded(__func__, [&] {
    if (memory != nullptr) immortal<Allocations>().take(memory).deregister();
  });
}

}  // namespace weft::nccl
