#include <array>
#include <string_view>

#include "weft/communicator.hpp"
#include "weft/options.hpp"
#include "weft/types.hpp"

namespace weft {

namespace {

template <class Enum, class... Names>
std::string_view name_of(Enum value, Names... names) {
  const std::array<std::string_view, sizeof...(names)> all{names...};
  const auto index = static_cast<std::size_t>(value);
  return index < all.size() ? all[index] : "unknown";
}

}  // namespace

std::string_view to_string(Type type) {
  return name_of(type, "int8", "uint8", "int32", "uint32", "int64", "uint64", "fp16", "bf16",
                 "fp32", "fp64", "e4m3", "e5m2");
}

std::string_view to_string(Op op) {
  return name_of(op, "sum", "product", "min", "max", "average", "premultiplied_sum");
}

std::string_view to_string(Axis axis) { return name_of(axis, "rows", "columns"); }

std::string_view to_string(Path path) { return name_of(path, "direct", "host memory", "network"); }

std::string_view to_string(Backend backend) { return name_of(backend, "cpu", "cuda", "hip"); }

}  // namespace weft
