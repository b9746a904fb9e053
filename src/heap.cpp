#include "src/heap.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "src/agreement.hpp"

namespace weft {

Heap::Heap(Device& device, Segments& segments, Mesh& mesh, std::size_t limit,
           std::function<void()> finish_work)
    : device_(device),
      segments_(segments),
      mesh_(mesh),
      limit_(limit / alignment * alignment),
      finish_work_(std::move(finish_work)),
      registry_(device, segments, mesh, finish_work_) {}

Memory Heap::allocate(std::size_t bytes) {
  agree_on_size(bytes);
  registry_.reclaim();
  reclaim();
  const std::size_t padded = bytes > limit_ ? bytes : round_up(bytes, alignment);
  const auto placed = bytes == 0 ? std::nullopt : place(padded);
  drop_unused_segments();
  if (bytes == 0) return {};

  const device::HeapAddress address = placed ? *placed : grow(padded);
  std::byte* start = segments_.translate(address, mesh_.rank());
  const auto released = std::make_shared<std::atomic<bool>>(false);
  blocks_[start] = {address, bytes, released};
  return {start, [released, owner = segments_.owner(address.segment)](std::byte*) mutable {
            *released = true;
            owner.reset();
          }};
}

Registration Heap::register_memory(std::byte* start, std::size_t bytes) {
  bool needed = false;
  together(mesh_.gatherer(), mesh_.size(), [&] { needed = needs_registering(start, bytes); });
  registry_.reclaim();
  return registry_.add(start, needed ? bytes : 0);
}

Registration Heap::register_alone(std::byte* start, std::size_t bytes) {
  return registry_.add_alone(start, needs_registering(start, bytes) ? bytes : 0);
}

std::optional<Heap::Location> Heap::locate(const void* pointer, std::size_t bytes) const {
  const auto* byte = static_cast<const std::byte*>(pointer);
  if (const Registry::Range* range = registry_.find(byte, 1)) {
    const Index into = byte - range->start;
    const std::size_t left = range->bytes - into;
    if (!range->is_zero_copy() || bytes > left) return std::nullopt;
    return Location{{range->address.segment, range->address.offset + into}, left, false, true};
  }
  const auto after = blocks_.upper_bound(byte);
  if (after == blocks_.begin()) return std::nullopt;
  const auto& [start, block] = *std::prev(after);
  const auto into = static_cast<std::size_t>(byte - start);
  if (into >= block.bytes) return std::nullopt;
  return Location{{block.address.segment, block.address.offset + static_cast<Index>(into)},
                  block.bytes - into,
                  *block.released};
}

std::size_t Heap::bytes_held() const {
  std::size_t bytes = 0;
  for (const auto& [segment, ranges] : ranges_) bytes += ranges.capacity();
  return bytes;
}

bool Heap::needs_registering(const std::byte* start, std::size_t bytes) const {
  const auto require = [](bool holds, const auto&... complaint) {
    if (!holds) fail(ErrorCode::invalid_argument, complaint...);
  };
  require(start != nullptr, "pointer is null");
  require(bytes <= ~reinterpret_cast<std::uintptr_t>(start) / 2, "bytes is too large");
  if (bytes == 0) return false;
  require(registry_.find(start, bytes) == nullptr,
          "the range overlaps one that is registered; release that first");
  if (const auto location = locate(start)) {
    require(!location->released, "pointer is in a buffer that has been released");
    require(bytes <= location->bytes_left, "its buffer ends after ", location->bytes_left,
            " bytes");
    return false;
  }
  const auto next = blocks_.upper_bound(start);
  require(next == blocks_.end() || next->first >= start + bytes, "the range runs into the heap");
  const char* objection = device_.objection_to(start);
  require(objection == nullptr, "pointer ", objection, "; pass memory of the communicator's GPU");
  return true;
}

void Heap::agree_on_size(std::size_t bytes) {
  const auto sizes = on_every_rank(mesh_.gatherer(), mesh_.size(), [&] { return bytes; });
  for (int rank = 1; rank < mesh_.size(); ++rank) {
    if (sizes[rank] == sizes[0]) continue;
    fail(ErrorCode::invalid_argument, "count must be the same on every rank, but rank 0 asks for ",
         sizes[0], " bytes and rank ", rank, " for ", sizes[rank]);
  }
}

void Heap::reclaim() {
  struct Releases {
    std::array<device::HeapAddress, 64> addresses;
    std::size_t count = 0;
  };
  const auto announce = [&] {
    Releases mine;
    for (auto& [start, block] : blocks_) {
      if (block.announced || !*block.released || mine.count == mine.addresses.size()) continue;
      block.announced = true;
      mine.addresses.at(mine.count++) = block.address;
    }
    // Every rank is in this call, so all that the work may be waiting for has been enqueued.
    if (mine.count > 0) finish_work_();
    return mine;
  };

  for (bool more = true; std::exchange(more, false);) {
    for (const Releases& releases : on_every_rank(mesh_.gatherer(), mesh_.size(), announce)) {
      more |= releases.count == releases.addresses.size();
      for (const auto& address : std::span(releases.addresses).first(releases.count)) {
        const std::byte* start = segments_.translate(address, mesh_.rank());
        Block& block = blocks_.at(start);
        if (++block.releases < mesh_.size()) continue;
        ranges_.at(address.segment).give_back(address.offset, round_up(block.bytes, alignment));
        blocks_.erase(start);
      }
    }
  }
}

std::optional<device::HeapAddress> Heap::place(std::size_t bytes) {
  for (auto& [segment, ranges] : ranges_) {
    // A small buffer must not pin a large segment that could be given back.
    if (ranges.unused() && ranges.capacity() / 2 > std::max(bytes, min_segment_bytes)) continue;
    if (const auto offset = ranges.take(bytes)) {
      return device::HeapAddress{segment, static_cast<Index>(*offset)};
    }
  }
  return std::nullopt;
}

void Heap::drop_unused_segments() {
  std::vector<Index> unused;
  for (const auto& [segment, ranges] : ranges_) {
    if (ranges.unused()) unused.push_back(segment);
  }
  for (const Index segment : unused) ranges_.erase(segment);
  segments_.remove(unused);
}

device::HeapAddress Heap::grow(std::size_t bytes) {
  const std::size_t held = bytes_held();
  if (bytes > limit_ - held) {
    fail(ErrorCode::out_of_memory, "count needs ", bytes, " bytes, but the heap is full: it holds ",
         held, " of at most ", limit_, " (WEFT_HEAP_LIMIT); release buffers on every rank");
  }
  // Growing in proportion keeps the number of segments logarithmic.
  const std::size_t step = std::max(min_segment_bytes, round_up(held / 32, alignment));
  const std::size_t capacity = std::clamp(step, bytes, limit_ - held);
  const Index segment = segments_.add(capacity);
  ranges_.emplace(segment, capacity).first->second.take(bytes);
  return {segment, 0};
}

}  // namespace weft
