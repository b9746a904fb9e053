#include "bench/random_product.hpp"

#include <cmath>
#include <random>

namespace bench {

RandomProduct::RandomProduct(const Problem& problem, weft::Type type, int k_shards, int hosts,
                             std::uint64_t seed)
    : type_(type), expected_(std::size_t{pool_size} * pool_size) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  const auto draw = [&](Operand& operand, Index count) {
    operand.pool.assign(pool_size, std::vector<std::uint16_t>(problem.k));
    std::vector<std::vector<double>> values(pool_size);
    for (int i = 0; i < pool_size; ++i) {
      for (std::uint16_t& code : operand.pool[i]) {
        const float value = normal(random);
        code = type == weft::Type::bf16 ? weft::bf16(value).bits : weft::fp16(value).bits;
        values[i].push_back(decode(code));
      }
    }
    for (Index i = 0; i < count; ++i)
      operand.draws.push_back(static_cast<int>(random() % pool_size));
    return values;
  };
  const auto a = draw(a_, problem.m);
  const auto b = draw(b_, problem.n);
  for (Index i = period; i < problem.n; ++i) b_.draws[i] = b_.draws[i - period];

  const double rounding = type == weft::Type::bf16 ? 0x1p-8 : 0x1p-11;
  // A partial product is rounded, then its host's sum, then the sums of each level but the last.
  const double roundings = 1 + std::ceil(std::log2(hosts) / 2);
  const double accumulation = 0x1p-19 * static_cast<double>(problem.k);
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    auto& [value, tolerance] = expected_[i];
    for (int shard = 0; shard < k_shards; ++shard) {
      const auto [first, count] = weft::shard(problem.k, shard, k_shards);
      double partial = 0;
      for (Index k = first; k < first + count; ++k)
        partial += a[i / pool_size][k] * b[i % pool_size][k];
      value += partial;
      tolerance += 1.01 * roundings * rounding * std::abs(partial);
    }
    tolerance += rounding * std::abs(value) + accumulation;
  }
}

std::vector<std::uint16_t> RandomProduct::Operand::vectors(weft::Range which, weft::Range k) const {
  std::vector<std::uint16_t> codes;
  codes.reserve(which.count * k.count);
  for (Index i = which.first; i < which.first + which.count; ++i) {
    const auto first = pool[draws[i]].begin() + k.first;
    codes.insert(codes.end(), first, first + k.count);
  }
  return codes;
}

std::vector<std::uint16_t> RandomProduct::a_rows(weft::Range rows, weft::Range k) const {
  return a_.vectors(rows, k);
}

std::vector<std::uint16_t> RandomProduct::b_columns(weft::Range columns, weft::Range k) const {
  return b_.vectors(columns, k);
}

std::int64_t RandomProduct::count_wrong(const weft::Rect& part,
                                        const std::vector<std::byte>& got) const {
  const auto* code = reinterpret_cast<const std::uint16_t*>(got.data());
  std::int64_t wrong = 0;
  for (Index row = part.row; row < part.row + part.rows; ++row) {
    for (Index column = part.column; column < part.column + part.columns; ++column) {
      const auto& [value, tolerance] = expected_[a_.draws[row] * pool_size + b_.draws[column]];
      wrong += std::abs(decode(*code++) - value) <= tolerance ? 0 : 1;
    }
  }
  return wrong;
}

float RandomProduct::decode(std::uint16_t code) const {
  return type_ == weft::Type::bf16 ? weft::bf16::decode(code) : weft::fp16::decode(code);
}

}  // namespace bench
