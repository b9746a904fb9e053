#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "weft/error.hpp"
#include "weft/matrix.hpp"

namespace weft {

/// Untyped memory that knows how to release itself.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Owns uninitialised memory of a communicator's device. It may outlive the communicator.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Memory memory, std::size_t size) : memory_(std::move(memory)), size_(size) {}

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  [[nodiscard]] std::size_t size() const { return memory_ ? size_ : 0; }
  [[nodiscard]] std::size_t bytes() const { return size() * sizeof(T); }

  /// The start of the buffer as a dense row-major matrix. Throws if the buffer is too small.
  [[nodiscard]] Matrix matrix(Index rows, Index columns) const {
    if (rows < 0 || columns < 0 || (columns > 0 && rows > static_cast<Index>(size()) / columns)) {
      throw Error(ErrorCode::invalid_argument, "a buffer of " + std::to_string(size()) +
                                                   " elements holds no " + std::to_string(rows) +
                                                   "x" + std::to_string(columns) + " matrix");
    }
    return weft::matrix(data(), rows, columns);
  }

  [[nodiscard]] Vector vector() const { return weft::vector(data(), static_cast<Index>(size())); }

 private:
  Memory memory_;
  std::size_t size_ = 0;
};

}  // namespace weft
