#include "src/registry.hpp"

#include <bitset>
#include <utility>

#include "src/agreement.hpp"

namespace weft {

Registry::Registry(Device& device, Segments& segments, Mesh& mesh,
                   std::function<void()> finish_work)
    : device_(device),
      segments_(segments),
      mesh_(mesh),
      finish_work_(std::move(finish_work)),
      showcase_(device, segments, mesh) {}

Registration Registry::add(std::byte* start, std::size_t bytes) {
  std::shared_ptr<std::byte> exported;
  const std::optional<Index> segment = segments_.adopt(
      [&] { return bytes == 0 ? std::optional(SharedMemory{}) : share(start, bytes, exported); });
  Range range{start, bytes, {}, std::make_shared<std::atomic<bool>>(false), nullptr};
  if (segment) {
    released_[*segment] = range.released;
    if (bytes > 0) range.address = {*segment, start - exported.get()};
  }
  return {enter(range, segment ? std::move(exported) : nullptr), segment.has_value()};
}

Registration Registry::add_alone(std::byte* start, std::size_t bytes) {
  std::shared_ptr<std::byte> exported;
  Range range{start, bytes, {}, std::make_shared<std::atomic<bool>>(false), nullptr};
  if (bytes > 0 && !segments_.through_host()) {
    auto shared = or_staged([&] { return share(start, bytes, exported); });
    if (shared) range.exhibit = showcase_.show(std::move(*shared));
  }
  if (range.exhibit) range.address = {range.exhibit->number(), start - exported.get()};
  return {enter(range, range.exhibit ? std::move(exported) : nullptr),
          bytes == 0 ? !segments_.through_host() : range.is_zero_copy()};
}

std::optional<SharedMemory> Registry::share(std::byte* start, std::size_t bytes,
                                            std::shared_ptr<std::byte>& exported) {
  std::optional<SharedMemory> shared = device_.share(start, bytes);
  if (shared) exported = std::exchange(shared->memory, {shared->memory.get(), [](std::byte*) {}});
  return shared;
}

Memory Registry::enter(const Range& range, std::shared_ptr<std::byte> exported) {
  std::erase_if(ranges_, [](const auto& entry) { return entry.second.released->load(); });
  if (range.bytes > 0) ranges_[range.start] = range;
  const auto release = [released = range.released, exhibit = std::weak_ptr(range.exhibit),
                        exported = std::move(exported)](std::byte*) mutable {
    *released = true;
    if (const auto shown = exhibit.lock()) shown->withdraw();
    exported.reset();
  };
  return {range.start, release};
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
