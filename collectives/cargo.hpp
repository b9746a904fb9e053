#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "weft/matrix.hpp"
#include "weft/reduction.hpp"

namespace weft {

/// What one collective moves across hosts, as one rank sees it. A *block* goes from one rank to
/// another. The views have one type, and are empty where this rank has no part.
struct Cargo {
  enum Form {
    whole,      ///< One block, which is reduced unless it has a source.
    gathered,   ///< A block from each rank, for all.
    scattered,  ///< A block for each rank, reduced.
    paired,     ///< A block from each rank for each rank.
  };

  Form form;
  Shape largest;                 ///< Of all ranks' blocks.
  std::vector<Matrix> sent;      ///< By receiver, or one for all.
  std::vector<Matrix> received;  ///< By sender, or one from all.
  std::optional<int> source{};   ///< These two are only of a whole.
  std::optional<int> destination{};
  Type type = Type::uint8;  ///< In which it is reduced.
  Reduction reduction{};
  std::uint32_t signature = 0;
  bool accumulates = false;  ///< What is received is added to what is there.

  std::function<void()> before{};  ///< Enqueues what makes the blocks,
  std::function<void()> after{};   ///< and what uses them.

  [[nodiscard]] int element_bytes() const { return size_of(sent.front().type); }
  [[nodiscard]] bool reduces() const { return form == scattered || (form == whole && !source); }
  [[nodiscard]] const Matrix& sent_to(int rank) const { return sent[sent.size() > 1 ? rank : 0]; }
  [[nodiscard]] const Matrix& received_from(int rank) const {
    return received[received.size() > 1 ? rank : 0];
  }
};

/// An input, which a cargo only reads.
inline Matrix as_cargo(const ConstMatrix& input) {
  return {const_cast<void*>(input.data),
          input.type,
          input.rows,
          input.columns,
          input.row_stride,
          input.column_stride};
}

}  // namespace weft
