#include "src/pages.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <set>
#include <vector>

#include "src/log.hpp"
#include "src/process_wide.hpp"

namespace weft::pages {

namespace {

/// Its lock also keeps two threads from moving the same pages.
struct Allocations {
  std::set<const std::byte*> ends;  ///< From one of these to the end of its page lives nobody.
};

/// Part of a line of /proc/self/maps.
struct Area {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  std::string access;
  ino_t inode = 0;
  std::string name;
};

Memory map_pages(std::size_t bytes, int flags, int file) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  check_system(pages == MAP_FAILED ? -1 : 0, "mapping memory");
  return {static_cast<std::byte*>(pages), [bytes](std::byte* start) { munmap(start, bytes); }};
}

Memory map_private(std::size_t bytes) { return map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

/// Cut to the range.
std::vector<Area> areas_in(std::byte* start, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  std::vector<Area> areas;
  std::ifstream maps("/proc/self/maps");
  for (std::string line, skipped; std::getline(maps, line);) {
    std::istringstream fields(line);
    std::uintptr_t from = 0;
    std::uintptr_t to = 0;
    char dash = 0;
    fields >> std::hex >> from >> dash >> to >> std::dec;
    if (from >= first + bytes) break;
    if (to <= first) continue;
    from = std::max(from, first);
    Area& area = areas.emplace_back();
    area.start = start + (from - first);
    area.bytes = std::min(to, first + bytes) - from;
    fields >> area.access >> skipped >> skipped >> area.inode >> area.name;
  }
  return areas;
}

bool is_plain_memory(std::byte* start, std::size_t bytes) {
  const std::byte* covered = start;
  for (const Area& area : areas_in(start, bytes)) {
    const bool anonymous =
        area.name.empty() || area.name == "[heap]" || area.name.starts_with("[anon:");
    if (area.start > covered || area.access != "rw-p" || !anonymous) return false;
    covered = area.start + area.bytes;
  }
  // This refuses locked pages, which new ones could not stand in for.
  return covered == start + bytes && msync(start, bytes, MS_INVALIDATE) == 0;
}

/// In one step, so that a reader never finds the range empty.
void replace(std::byte* start, std::size_t bytes, Memory pages) {
  std::memcpy(pages.get(), start, bytes);
  // UCX hooks the C library's mremap, and some versions drop its last argument.
  check_system(syscall(SYS_mremap, pages.get(), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start),
               "moving pages");
  std::ignore = pages.release();
}

void make_private(std::byte* start, std::size_t bytes, ino_t inode) noexcept try {
  const ProcessWide<Allocations> lock;
  // If the memory was unmapped first, its addresses may be somebody else's by now.
  for (const Area& area : areas_in(start, bytes)) {
    if (area.inode == inode && area.access == "rw-s" && area.name == "/memfd:weft") {
      replace(area.start, area.bytes, map_private(area.bytes));
    }
  }
} catch (const std::exception& error) {
  write_log(LogLevel::warn, "released memory keeps its contents, but stays in shared pages:");
  write_log(LogLevel::warn, error.what());
}

}  // namespace

Memory allocate(std::size_t bytes) {
  Memory pages = map_private(bytes);
  ProcessWide<Allocations>()->ends.insert(pages.get() + bytes);
  return {pages.release(), [bytes](std::byte* start) {
            const ProcessWide<Allocations> allocations;
            allocations->ends.erase(start + bytes);
            munmap(start, bytes);
          }};
}

SharedMemory allocate_shared(std::size_t bytes) {
  Descriptor file(check_system(memfd_create("weft", MFD_CLOEXEC), "creating shared memory"));
  check_system(ftruncate(file.number(), static_cast<off_t>(bytes)), "sizing shared memory");
  Memory memory = map(file, bytes);
  return {std::move(memory), bytes, {}, std::move(file)};
}

Memory map(const Descriptor& file, std::size_t bytes) {
  return map_pages(bytes, MAP_SHARED, file.number());
}

std::optional<SharedMemory> share(std::byte* start, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const ProcessWide<Allocations> allocations;
  if (allocations->ends.contains(start + bytes)) bytes = round_up(bytes, page);
  const bool whole = reinterpret_cast<std::uintptr_t>(start) % page == 0 && bytes % page == 0;
  if (!whole || !is_plain_memory(start, bytes)) return std::nullopt;

  SharedMemory shared = allocate_shared(bytes);
  struct stat file{};
  check_system(fstat(shared.file.number(), &file), "inspecting shared memory");
  replace(start, bytes, std::move(shared.memory));
  shared.memory = {start,
                   [bytes, inode = file.st_ino](std::byte* at) { make_private(at, bytes, inode); }};
  return shared;
}

}  // namespace weft::pages
