#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "collectives/plain_job.hpp"
#include "weft/device/reducer.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Returns `action(reducer)` for the call's type and operation.
template <class Action>
WEFT_DEVICE decltype(auto) with_reducer(const PlainCall& call, const std::uint64_t* scales,
                                        const Action& action) {
  return visit(call.type, [&](auto tag) WEFT_INLINED {
    return action(Reducer<decltype(tag)>{call.reduction.op, scales});
  });
}

/// This rank's scale as a Reducer reads it, if there is one.
WEFT_OUT_OF_LINE std::uint64_t wide_scale(const Reduction::Scale& scale) {
  std::uint64_t bits = scale.bits;
  if (scale.place == Reduction::Scale::on_device) {
    const Pack pack =
        load_part({static_cast<std::byte*>(const_cast<void*>(scale.pointer)), size_of(scale.type)});
    memcpy(&bits, &pack, sizeof(bits));
  }
  return visit(scale.type, [&](auto tag) {
    if constexpr (std::is_class_v<decltype(tag)>) {
      const float wide = widen_word<decltype(tag)>(static_cast<std::uint32_t>(bits))[0];
      memcpy(&bits, &wide, sizeof(wide));
    }
    return bits;
  });
}

}  // namespace weft::device::inline WEFT_PLATFORM
