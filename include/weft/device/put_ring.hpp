#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/device/peers.hpp"
#include "weft/shape.hpp"

// How users' kernels reach a rank whose heap they do not map, a *far* one. Puts and signals wait in
// a ring in host memory, one for each pair of ranks and direction. The receiver's *porter*, a spare
// block of its kernel, takes them out in order. Between hosts, proxies join the sender's ring to
// the receiver's; neighbours share one.
//
// Ordering. A slot's stamp releases its contents, and `taken` the slot, both at system scope.

namespace weft::device {

/// How a signal changes.
enum class Update : std::uint8_t { set, add };

/// The start of a slot. Rows of data follow, with no gaps.
struct alignas(128) PutNote {
  enum Kind : std::uint8_t {
    put,
    barrier,   ///< `value` says which half of one.
    farewell,  ///< The sender's kernel has no more.
  };

  Kind kind = put;
  Update update = Update::set;
  int element_bytes = 1;
  int rows = 0;
  int columns = 0;
  HeapAddress to{};
  Index row_pitch = 0;
  Index column_pitch = 0;
  HeapAddress signal{};  ///< If valid, it is updated with `value` after the data has landed.
  std::uint64_t value = 0;

  [[nodiscard]] constexpr int data_bytes() const { return rows * columns * element_bytes; }
};

/// Its slots follow it. Notes are numbered from 0, and the numbers may wrap.
struct alignas(128) PutRing {
  static constexpr std::uint32_t slots = 4;

  std::array<std::uint32_t, slots> stamps;  ///< One more than the number of each slot's note.
  alignas(128) std::uint32_t taken;

  /// The rings of a rank share 8 MiB.
  static constexpr int slot_bytes(int ranks) {
    return std::clamp((1 << 20) / ranks / 1024 * 1024, 1 << 10, 128 << 10);
  }
  static constexpr Index bytes(int ranks) {
    return Index{sizeof(PutRing)} + Index{slots} * slot_bytes(ranks);
  }

  [[nodiscard]] constexpr std::uint32_t& stamp(std::uint32_t number) {
    return stamps[number % slots];
  }
  /// From the start of the ring.
  static constexpr Index slot_offset(std::uint32_t number, int slot_bytes) {
    return Index{sizeof(PutRing)} + Index{number % slots} * slot_bytes;
  }
};

/// A rank's host memory for this. For each rank, an outgoing ring and an incoming one follow it.
struct alignas(128) PutDesk {
  static constexpr int most_ranks = 1024;

  std::uint32_t kernels;    ///< How many have started. It releases the signature.
  std::uint32_t signature;  ///< Of the last.
  int ranks;

  static constexpr Index bytes(int ranks) { return offset(2 * ranks, ranks); }
  static constexpr Index outgoing(int peer, int ranks) { return offset(2 * peer, ranks); }
  static constexpr Index incoming(int peer, int ranks) { return offset(2 * peer + 1, ranks); }

 private:
  static constexpr Index offset(int ring, int ranks) {
    return Index{sizeof(PutDesk)} + ring * PutRing::bytes(ranks);
  }
};

/// How a rank is reached. It lies in device memory.
struct Contact {
  PutRing* outgoing;  ///< These two are null unless it is far.
  PutRing* incoming;
  int place;               ///< Among the neighbours; negative on another host.
  std::uint32_t numbered;  ///< How many notes to it have been begun.
  std::uint32_t has_left;  ///< Its farewell has been taken. Zero between kernels.
};

}  // namespace weft::device
