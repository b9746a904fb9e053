#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "weft/export.hpp"
#include "weft/numbers.hpp"
#include "weft/shape.hpp"

namespace weft {

enum class Type { int8, uint8, int32, uint32, int64, uint64, fp16, bf16, fp32, fp64, e4m3, e5m2 };
inline constexpr int type_count = static_cast<int>(Type::e5m2) + 1;

/// An integer average is the wrapped sum, divided and rounded towards zero. A premultiplied sum
/// needs a scale, and so comes from weft::premultiplied_sum.
enum class Op { sum, product, min, max, average, premultiplied_sum };
inline constexpr int op_count = static_cast<int>(Op::premultiplied_sum) + 1;

/// Calls `visitor(T{})` with the C++ type that `type` stands for.
template <class Visitor>
[[gnu::always_inline]] constexpr decltype(auto) visit(Type type, const Visitor& visitor) {
  switch (type) {
    case Type::int8: return visitor(std::int8_t{});
    case Type::uint8: return visitor(std::uint8_t{});
    case Type::int32: return visitor(std::int32_t{});
    case Type::uint32: return visitor(std::uint32_t{});
    case Type::int64: return visitor(std::int64_t{});
    case Type::uint64: return visitor(std::uint64_t{});
    case Type::fp16: return visitor(fp16{});
    case Type::bf16: return visitor(bf16{});
    case Type::fp32: return visitor(float{});
    case Type::e4m3: return visitor(e4m3{});
    case Type::e5m2: return visitor(e5m2{});
    case Type::fp64: break;
  }
  return visitor(double{});
}

namespace detail {
template <class T>
constexpr int type_index() {
  const auto is_t = [](auto value) { return std::is_same_v<decltype(value), std::remove_cv_t<T>>; };
  int index = 0;
  while (index < type_count && !visit(static_cast<Type>(index), is_t)) ++index;
  return index;
}
}  // namespace detail

template <class T>
concept Element = detail::type_index<T>() < type_count;

template <Element T>
inline constexpr Type type_of = static_cast<Type>(detail::type_index<T>());

constexpr int size_of(Type type) {
  return visit(type, [](auto value) { return static_cast<int>(sizeof(value)); });
}

WEFT_API std::string_view to_string(Type type);
WEFT_API std::string_view to_string(Op op);
WEFT_API std::string_view to_string(Axis axis);

}  // namespace weft
