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
  mix(axis ? static_cast<int>(*axis) : -1);
  mix(root.value_or(-1));
  mix(group_size);
  for (const Shape& part : {shape, store_tile.value_or(Shape{}), plan}) {
    mix(part.rows);
    mix(part.columns);
  }
  return std::max(1U, static_cast<std::uint32_t>(hash >> 32));
}

std::string Call::describe() const {
  const std::string group = group_size > 1 ? concat(" in a group of ", group_size) : "";
  if (shape == Shape{} && !store_tile) return concat(name, "()", group);
  const bool is_matrix = store_tile || axis || shape.rows != 1;
  std::string text =
      concat(name, '(', is_matrix ? concat(shape) : concat(shape.columns), ' ', to_string(type));
  if (!variant.empty()) text += concat(", ", variant);
  if (axis) text += concat(", ", to_string(*axis));
  if (root) text += concat(", root ", *root);
  return concat(text, ')', group);
}

}  // namespace weft
