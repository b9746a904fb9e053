#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "tests/support/data.hpp"
#include "weft/weft.hpp"

namespace test {

/// Where the ranks keep a buffer. If mixed, neighbouring ranks differ, and so do heap offsets.
enum class Home { heap, local, mixed };

/// Poisoned device memory between guard bytes, and the host's image of what it should hold.
class Guarded {
 public:
  /// Collective. The data begins `shift` bytes after an aligned address. Without a `bound` on
  /// every rank's `bytes + shift`, all of MPI's ranks must take part, to agree on one.
  Guarded(weft::Communicator& comm, Index bytes, Home home, Index shift = 0,
          std::optional<Index> bound = {});

  [[nodiscard]] std::byte* data() const { return buffer_.data() + start_; }

  template <class T>
  void set(Index byte, T value) {
    set_bytes(byte, std::as_bytes(std::span(&value, 1)));
  }
  void set_bytes(Index byte, std::span<const std::byte> bytes);
  /// Forgets what was set.
  void poison();

  /// Copies the image to the device.
  void upload() const;
  /// What the device holds once the stream has finished, with the data at `start()`.
  [[nodiscard]] std::vector<std::byte> download(weft::Stream stream = {}) const;
  [[nodiscard]] Index start() const { return start_; }
  /// Whether the device holds the image, guards and all, once the stream has finished.
  [[nodiscard]] testing::AssertionResult matches(weft::Stream stream = {}) const;

 private:
  weft::Communicator& comm_;
  weft::Buffer<std::byte> buffer_;
  Index start_;
  std::vector<std::byte> image_;
};

}  // namespace test
