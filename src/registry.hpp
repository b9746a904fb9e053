#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "src/segments.hpp"
#include "src/showcase.hpp"
#include "weft/registration.hpp"

namespace weft {

/// The users' own allocations that have become segments. A rank publishes addresses only in its own
/// copy of such a segment, so the copies may differ in size, and each can go when it is released.
class Registry {
 public:
  struct Range {
    std::byte* start;
    std::size_t bytes;
    device::HeapAddress address;  ///< Of its start; not valid if the range is staged.
    std::shared_ptr<std::atomic<bool>> released;
    std::shared_ptr<Showcase::Exhibit> exhibit;  ///< If the rank has registered it alone.

    [[nodiscard]] bool is_zero_copy() const {
      return address.valid() && (!exhibit || exhibit->is_mapped());
    }
  };

  /// Collective. `finish_work` waits for this rank's work on the device.
  Registry(Device& device, Segments& segments, Mesh& mesh, std::function<void()> finish_work);

  /// Collective. A rank with no bytes adds nothing of its own.
  Registration add(std::byte* start, std::size_t bytes);
  Registration add_alone(std::byte* start, std::size_t bytes);
  /// Collective, once all ranks are known to be in the call. Unmaps what any has released.
  void reclaim();

  /// A range that overlaps this one and has not been released; else null.
  [[nodiscard]] const Range* find(const std::byte* start, std::size_t bytes) const;

 private:
  /// Moves the owner of the export into `exported`: it ends with the registration, not with the
  /// peers' mappings.
  std::optional<SharedMemory> share(std::byte* start, std::size_t bytes,
                                    std::shared_ptr<std::byte>& exported);
  /// Returns what releases it.
  Memory enter(const Range& range, std::shared_ptr<std::byte> exported);

  Device& device_;
  Segments& segments_;
  Mesh& mesh_;
  std::function<void()> finish_work_;
  std::map<const std::byte*, Range> ranges_;  ///< By their start. They never overlap.
  std::map<Index, std::shared_ptr<std::atomic<bool>>> released_;  ///< By segment.
  Showcase showcase_;
};

}  // namespace weft
