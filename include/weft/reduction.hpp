#pragma once

#include <cstdint>
#include <cstring>

#include "weft/types.hpp"

namespace weft {

/// How a collective combines the ranks' elements: an Op, or the result of premultiplied_sum.
struct Reduction {
  /// A rank's factor. It has the elements' type, or is fp32 if they are narrower floats.
  struct Scale {
    enum Place : std::uint8_t { absent, in_bits, on_device };

    Place place = absent;
    Type type = Type::fp32;
    std::uint64_t bits = 0;
    const void* pointer = nullptr;
  };

  constexpr Reduction(Op operation = Op::sum) : op(operation) {}
  constexpr Reduction(const Scale& factor) : op(Op::premultiplied_sum), scale(factor) {}

  Op op;
  Scale scale{};
};

/// The sum of each rank's elements times that rank's own `scale`.
template <Element T>
Reduction premultiplied_sum(T scale) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &scale, sizeof(T));
  return Reduction::Scale{Reduction::Scale::in_bits, type_of<T>, bits};
}

/// The same with a scale in device memory, which is read when the operation runs.
template <Element T>
Reduction premultiplied_sum(const T* scale) {
  return Reduction::Scale{Reduction::Scale::on_device, type_of<T>, 0, scale};
}

}  // namespace weft
