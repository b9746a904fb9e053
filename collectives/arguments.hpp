#pragma once

#include <cstddef>
#include <string_view>

#include "src/state.hpp"
#include "src/text.hpp"
#include "weft/device/peers.hpp"
#include "weft/matrix.hpp"

namespace weft {

/// The bytes that an argument spans. With a negative stride, some lie before its pointer.
struct Span {
  const void* pointer;
  Index before;
  Index after;

  [[nodiscard]] bool empty() const { return after == 0; }
  [[nodiscard]] bool overlaps(const Span& other) const;
};

Span span_of(const ConstMatrix& matrix);
/// Views with gaps may interleave without touching, so where that is hard to tell, this is false.
bool surely_overlap(const ConstMatrix& a, const ConstMatrix& b);

bool has_contiguous_rows(const ConstMatrix& matrix);
/// Whether two views of one shape have their elements in the same places.
bool are_same(const ConstMatrix& a, const ConstMatrix& b);

inline constexpr std::size_t max_count = 1ULL << 48;

/// Checks one call's arguments, before anything is sent. Errors name the call and the argument.
class Arguments {
 public:
  Arguments(std::string_view call, const detail::State& state) : call_(call), state_(state) {}

  template <class... Parts>
  void require(bool holds, const Parts&... complaint) const {
    if (!holds) fail(ErrorCode::invalid_argument, call_, ": ", complaint...);
  }

  /// Requires a type, and a count of it that is within the limit.
  [[nodiscard]] Index bytes_of(std::string_view name, std::size_t count, Type type) const;
  void rank(std::string_view name, int rank) const;
  /// Requires extents and strides that kernels can index with.
  void extents(std::string_view name, const ConstMatrix& matrix) const;
  /// Requires an output whose elements do not overlap.
  void apart(std::string_view name, const ConstMatrix& matrix) const;

  /// Requires memory that kernels can use. The address is valid if peers map it.
  device::HeapAddress memory(std::string_view name, const Span& span) const;  // NOLINT(*nodiscard)

  [[nodiscard]] const detail::State& state() const { return state_; }

 private:
  std::string_view call_;
  const detail::State& state_;
};

}  // namespace weft
