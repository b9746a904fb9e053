#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bench/bench.hpp"

namespace bench {

/// A large product whose every element can be checked in constant time: each row of A, and each
/// column of B, is drawn at random from a small pool of random vectors.
class RandomProduct {
 public:
  /// After so many, the columns of B repeat.
  static constexpr Index period = 1021;

  /// K is divided among `k_shards` ranks, each of which rounds its partial product.
  RandomProduct(const Problem& problem, weft::Type type, int k_shards, int hosts,
                std::uint64_t seed);

  /// Rows of A, or columns of B, one after another, as 16-bit codes.
  [[nodiscard]] std::vector<std::uint16_t> a_rows(weft::Range rows, weft::Range k) const;
  [[nodiscard]] std::vector<std::uint16_t> b_columns(weft::Range columns, weft::Range k) const;

  /// `got` is this part of the product, dense and row-major.
  [[nodiscard]] std::int64_t count_wrong(const weft::Rect& part,
                                         const std::vector<std::byte>& got) const;

 private:
  static constexpr int pool_size = 61;

  struct Operand {
    std::vector<std::vector<std::uint16_t>> pool;
    std::vector<int> draws;

    [[nodiscard]] std::vector<std::uint16_t> vectors(weft::Range which, weft::Range k) const;
  };

  struct Expected {
    double value = 0;
    double tolerance = 0;
  };

  [[nodiscard]] float decode(std::uint16_t code) const;

  weft::Type type_;
  Operand a_, b_;
  std::vector<Expected> expected_;  ///< By A's draw, then B's.
};

}  // namespace bench
