#include "collectives/arguments.hpp"

#include <cstdint>
#include <utility>

namespace weft {

bool Span::overlaps(const Span& other) const {
  const auto distance =
      reinterpret_cast<std::intptr_t>(other.pointer) - reinterpret_cast<std::intptr_t>(pointer);
  return !empty() && !other.empty() && distance - other.before < after &&
         distance + other.after > -before;
}

device::HeapAddress Arguments::memory(std::string_view name, const Span& span) const {
  if (span.empty()) return {};
  require(span.pointer != nullptr, name, " is null");
  const auto location =
      state_.heap.locate(static_cast<const std::byte*>(span.pointer) - span.before);
  if (!location) {
    const char* objection = state_.device->objection_to(span.pointer);
    require(objection == nullptr, name, ' ', objection, "; pass memory of the communicator's GPU");
    return {};
  }
  require(!location->released, name, " is in a buffer that has been released");
  require(std::cmp_less_equal(span.before + span.after, location->bytes_left), name, " spans ",
          span.before + span.after, " bytes, but its buffer ends after ", location->bytes_left);
  return {location->address.segment, location->address.offset + span.before};
}

}  // namespace weft
