#include "src/registry.hpp"

#include <bitset>
#include <utility>

#include "src/agreement.hpp"

namespace weft {

Registry::Registry(Device& device, Segments& segments, Mesh& mesh,
                   std::function<void()> finish_work)
    : device_(device), segments_(segments), mesh_(mesh), finish_work_(std::move(finish_work)) {}

Registration Registry::add(std::byte* start, std::size_t bytes) {
  std::shared_ptr<std::byte> exported;
  const std::optional<Index> segment = segments_.adopt([&]() -> std::optional<SharedMemory> {
    if (bytes == 0) return SharedMemory{};
    std::optional<SharedMemory> shared = device_.share(start, bytes);
    if (!shared) return std::nullopt;
    // The export ends with the registration, not with the segment.
    exported = std::exchange(shared->memory, {shared->memory.get(), [](std::byte*) {}});
    return shared;
  });
  if (!segment) exported.reset();

  const auto released = std::make_shared<std::atomic<bool>>(false);
  if (segment) released_[*segment] = released;
  std::erase_if(ranges_, [](const auto& entry) { return entry.second.released->load(); });
  if (bytes > 0) {
    const auto address =
        segment ? device::HeapAddress{*segment, start - exported.get()} : device::HeapAddress{};
    ranges_[start] = {start, bytes, address, released};
  }
  const auto release = [released, exported](std::byte*) mutable {
    *released = true;
    exported.reset();
  };
  return {Memory(start, release), segment.has_value()};
}

void Registry::reclaim() {
  if (released_.empty()) return;
  const auto releases = on_every_rank(mesh_.gatherer(), mesh_.size(), [&] {
    std::bitset<Segments::max_segments> mine;
    bool news = false;
    for (const auto& [segment, released] : released_) {
      mine[segment] = *released;
      news |= mine[segment] && segments_.owner(segment) != nullptr;
    }
    // Once this rank's calls have ended, its peers are done with its buffers too.
    if (news) finish_work_();
    return mine;
  });

  std::vector<Index> gone;
  for (const auto& [segment, released] : released_) {
    int count = 0;
    for (int rank = 0; rank < mesh_.size(); ++rank) {
      if (!releases[rank][segment]) continue;
      segments_.unmap(segment, rank);
      ++count;
    }
    if (count == mesh_.size()) gone.push_back(segment);
  }
  for (const Index segment : gone) released_.erase(segment);
  segments_.remove(gone);
}

const Registry::Range* Registry::find(const std::byte* start, std::size_t bytes) const {
  for (auto after = ranges_.lower_bound(start + bytes); after != ranges_.begin();) {
    const Range& range = (--after)->second;
    if (range.start + range.bytes <= start) break;
    if (!*range.released) return &range;
  }
  return nullptr;
}

}  // namespace weft
