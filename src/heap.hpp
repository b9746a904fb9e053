#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "src/free_ranges.hpp"
#include "src/mesh.hpp"
#include "src/registry.hpp"
#include "src/segments.hpp"

namespace weft {

/// The symmetric heap: every rank runs the same allocator on the same requests, so a buffer has
/// the same segment and offset on all of them.
///
/// Releasing a buffer only marks it. Ranks compare their marks at the next allocation, and what all
/// have released is then reused, or given back to the device if it empties a segment.
class Heap {
 public:
  struct Location {
    device::HeapAddress address;
    std::size_t bytes_left;  ///< To the end of the buffer.
    bool released;
    bool registered = false;  ///< Then the address holds for this rank alone.
  };

  /// `finish_work` waits for this rank's work on the device.
  Heap(Device& device, Segments& segments, Mesh& mesh, std::size_t limit,
       std::function<void()> finish_work);

  /// These two are collective.
  Memory allocate(std::size_t bytes);
  Registration register_memory(std::byte* start, std::size_t bytes);

  Registration register_alone(std::byte* start, std::size_t bytes);

  /// Nothing if the pointer is in no buffer of the heap, and in no zero-copy registration that also
  /// holds the `bytes` from there on: what runs past a registration is ordinary memory.
  [[nodiscard]] std::optional<Location> locate(const void* pointer, std::size_t bytes = 1) const;
  [[nodiscard]] std::size_t bytes_held() const;

 private:
  static constexpr std::size_t alignment = 256;
  static constexpr std::size_t min_segment_bytes = 32UL << 20;

  struct Block {
    device::HeapAddress address;
    std::size_t bytes;
    std::shared_ptr<std::atomic<bool>> released;
    bool announced = false;
    int releases = 0;
  };

  /// Throws unless the range may be registered. False if it is in the heap, and so has no need.
  [[nodiscard]] bool needs_registering(const std::byte* start, std::size_t bytes) const;
  void agree_on_size(std::size_t bytes);
  void reclaim();
  std::optional<device::HeapAddress> place(std::size_t bytes);
  void drop_unused_segments();
  device::HeapAddress grow(std::size_t bytes);

  Device& device_;
  Segments& segments_;
  Mesh& mesh_;
  std::size_t limit_;
  std::function<void()> finish_work_;
  std::map<Index, FreeRanges> ranges_;        ///< By segment.
  std::map<const std::byte*, Block> blocks_;  ///< By their start on this rank.
  Registry registry_;
};

}  // namespace weft
