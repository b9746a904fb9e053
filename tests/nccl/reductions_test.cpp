#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/nccl/ranks.hpp"
#include "weft/numbers.hpp"

namespace test {
namespace {

constexpr std::size_t count = 333;

/// Two ranks' numbers, so small that every result is exact in every type. Negative ones tell the
/// signed types from the unsigned.
template <class T>
double small(int rank, int call, std::size_t index) {
  const int number = datum(rank, call, index) % 4;
  return std::is_unsigned_v<T> || index % 3 != 0 ? number % 3 : -number % 3;
}

template <class T>
T convert(double value) {
  return static_cast<T>(static_cast<float>(value));
}

template <class T>
void expect_reduction(const Rank& self, DataType type, RedOp op, int call,
                      const std::function<double(double, double)>& combine) {
  const auto in =
      array<T>(count, [&](std::size_t i) { return convert<T>(small<T>(self.rank, call, i)); });
  const auto out = array<T>(count, [](std::size_t) { return convert<T>(96); });
  EXPECT_OK(ncclAllReduce(in.data(), out.data(), count, type, op, self.comm, self.stream));
  self.wait();
  const auto widened = array<float>(count, [&](std::size_t i) { return out[i]; });
  EXPECT_TRUE(holds(widened,
                    [&](std::size_t i) {
                      const double exact = combine(small<T>(0, call, i), small<T>(1, call, i));
                      return std::is_integral_v<T> ? std::trunc(exact) : exact;
                    }))
      << "type " << static_cast<int>(type) << ", call " << call;
}

/// `number` is the type's in NCCL's header, and so are those of the reductions.
template <class T>
void expect_every_reduction(const Rank& self, int number) {
  const DataType type{number};
  expect_reduction<T>(self, type, RedOp{0}, 0, std::plus());
  expect_reduction<T>(self, type, RedOp{1}, 1, std::multiplies());
  expect_reduction<T>(self, type, RedOp{2}, 2, std::ranges::max);
  expect_reduction<T>(self, type, RedOp{3}, 3, std::ranges::min);
  expect_reduction<T>(self, type, RedOp{4}, 4, [](double a, double b) { return (a + b) / 2; });
  for (const Residence residence : {Residence::host, Residence::device}) {
    const auto scale = array<T>(1, [&](std::size_t) { return convert<T>(1 + self.rank); });
    RedOp op{};
    EXPECT_OK(ncclRedOpCreatePreMulSum(&op, scale.data(), type, residence, self.comm));
    expect_reduction<T>(self, type, op, 5, [](double a, double b) { return a + 2 * b; });
    EXPECT_OK(ncclRedOpDestroy(op, self.comm));
  }
}

TEST(Reductions, EachOnEveryType) {
  on_each(init_all(2), [](const Rank& self) {
    expect_every_reduction<std::int8_t>(self, 0);
    expect_every_reduction<std::uint8_t>(self, 1);
    expect_every_reduction<std::int32_t>(self, 2);
    expect_every_reduction<std::uint32_t>(self, 3);
    expect_every_reduction<std::int64_t>(self, 4);
    expect_every_reduction<std::uint64_t>(self, 5);
    expect_every_reduction<weft::fp16>(self, 6);
    expect_every_reduction<float>(self, 7);
    expect_every_reduction<double>(self, 8);
    expect_every_reduction<weft::bf16>(self, 9);
    expect_every_reduction<weft::e4m3>(self, 10);
    expect_every_reduction<weft::e5m2>(self, 11);
  });
}

template <class T>
void expect_top_bit_is_large(const Rank& self, DataType type) {
  constexpr T large = std::numeric_limits<T>::max();
  const auto data = array<T>(1, [&](std::size_t) { return self.rank == 0 ? large : T{1}; });
  EXPECT_OK(ncclAllReduce(data.data(), data.data(), 1, type, RedOp::max, self.comm, self.stream));
  self.wait();
  EXPECT_EQ(data[0], large);
}

TEST(Reductions, UnsignedTypesHaveNoSign) {
  on_each(init_all(2), [](const Rank& self) {
    expect_top_bit_is_large<std::uint8_t>(self, DataType::uint8);
    expect_top_bit_is_large<std::uint32_t>(self, DataType::uint32);
    expect_top_bit_is_large<std::uint64_t>(self, DataType::uint64);
  });
}

TEST(Reductions, AHostScaleIsReadAtOnceAndADeviceScaleAfterItsOpIsGone) {
  on_each(init_all(3), [](const Rank& self) {
    for (const Residence residence : {Residence::host, Residence::device}) {
      const int call = static_cast<int>(residence);
      const auto data = input(self.rank, call, count);
      int& scale = poisoned(1)[0] = 2 + self.rank;
      RedOp op{};
      EXPECT_OK(ncclGroupStart());
      EXPECT_OK(ncclRedOpCreatePreMulSum(&op, &scale, DataType::int32, residence, self.comm));
      EXPECT_OK(ncclAllReduce(data.data(), data.data(), count, DataType::int32, op, self.comm,
                              self.stream));
      EXPECT_OK(ncclRedOpDestroy(op, self.comm));
      scale += 10;
      EXPECT_OK(ncclGroupEnd());
      self.wait();
      const int first = residence == Residence::host ? 2 : 12;
      EXPECT_TRUE(holds(data, [&](std::size_t i) {
        return first * datum(0, call, i) + (first + 1) * datum(1, call, i) +
               (first + 2) * datum(2, call, i);
      }));
    }
  });
}

TEST(Reductions, AnOpServesOneCommunicatorAndTypeUntilItIsDestroyed) {
  const Ranks one = init_all(1);
  const Ranks other = init_all(1);
  int* data = poisoned(1).data();
  RedOp op{};
  const auto use = [&](DataType type, const Rank& rank) {
    return ncclAllReduce(data, data, 1, type, op, rank.comm, rank.stream);
  };
  EXPECT_OK(ncclRedOpCreatePreMulSum(&op, data, DataType::int32, Residence::host, one[0]->comm));
  EXPECT_TRUE(refused(use(DataType::fp32, *one[0]), "another datatype"));
  EXPECT_TRUE(refused(use(DataType::int32, *other[0]), "not made on this communicator"));
  EXPECT_OK(ncclRedOpDestroy(op, one[0]->comm));
  EXPECT_TRUE(refused(use(DataType::int32, *one[0]), "has been destroyed"));
  EXPECT_TRUE(refused(ncclRedOpDestroy(RedOp::sum, one[0]->comm), "not made"));
}

}  // namespace
}  // namespace test
