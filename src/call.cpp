#include "src/call.hpp"

#include <functional>

#include "src/text.hpp"

namespace weft {

std::uint32_t Call::signature() const {
  std::uint64_t hash = 0;
  const auto mix = [&](auto value) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  };
  for (const std::string_view text : {name, variant}) mix(std::hash<std::string_view>{}(text));
  mix(type);
  for (const Shape& part : {shape, store_tile.value_or(Shape{})}) {
    mix(part.rows);
    mix(part.columns);
  }
  return std::max(1U, static_cast<std::uint32_t>(hash >> 32));
}

std::string Call::describe() const {
  if (shape == Shape{} && !store_tile) return concat(name, "()");
  const std::string size = store_tile ? concat(shape) : concat(shape.columns);
  return concat(name, '(', size, ' ', to_string(type), variant.empty() ? "" : ", ", variant, ')');
}

}  // namespace weft
