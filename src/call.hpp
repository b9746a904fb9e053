#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/shape.hpp"
#include "weft/types.hpp"

namespace weft {

/// All that ranks must agree on in a collective call. The views are of static strings.
struct Call {
  std::string_view name{};
  std::string_view variant{};  ///< The reduction, or the form of a fused operation.
  Type type = Type::uint8;
  Shape shape{};                      ///< A count is 1 x count.
  std::optional<Shape> store_tile{};  ///< Only fused operations have one.
  std::optional<Axis> axis{};
  std::optional<int> root{};
  int group_size = 1;        ///< The collectives that are launched together.
  Shape plan{};              ///< What else a fused operation's rounds depend on.
  bool is_pairwise = false;  ///< It goes in messages, each of which needs only its two ranks.

  /// A hash for the flags; never zero.
  [[nodiscard]] std::uint32_t signature() const;
  [[nodiscard]] std::string describe() const;
};

}  // namespace weft
