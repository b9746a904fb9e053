// Code that depends on the layout of lanes, run on the CPU with a thread for each of 32 or 64.

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <span>

#include "tests/support/data.hpp"
#include "tests/support/thread_team.hpp"
#include "weft/device/gemm/portable_loop.hpp"
#include "weft/device/lines.hpp"
#include "weft/device/reduce.hpp"
#include "weft/device/slot_sums.hpp"

namespace {

using namespace weft;
using namespace weft::device;
using test::ThreadTeam;

struct alignas(pack_bytes) Bytes : std::array<std::byte, 1 << 16> {};

template <class Team>
class Lanes : public testing::Test {};
using Teams = testing::Types<ThreadTeam<32>, ThreadTeam<64>>;
TYPED_TEST_SUITE(Lanes, Teams, );

TYPED_TEST(Lanes, RowsOfAnyAlignmentAreCopiedAndNothingElse) {
  test::Dice dice(1);
  Bytes source{};
  for (std::size_t i = 0; i < source.size(); ++i)
    source[i] = static_cast<std::byte>(test::hash(i) | 1);
  for (int trial = 0; trial < 200; ++trial) {
    const Index unit = dice.pick({1, 2, pack_bytes});
    const auto some = [&](Index most) { return dice.between(0, most / unit) * unit; };
    const Extent extent{static_cast<int>(dice.between(0, 40)), static_cast<int>(some(1200))};
    Bytes got{};
    Bytes expected{};
    const Index start = some(200);
    const Rows from{source.data() + some(200), extent.bytes + some(200)};
    const Rows to{got.data() + start, extent.bytes + some(200)};
    TypeParam::run([&](TypeParam team) { copy_rows(team, from, extent, to); });
    for (int row = 0; row < extent.rows; ++row) {
      std::copy_n(from.at(row, 0), extent.bytes, expected.data() + start + row * to.pitch);
    }
    ASSERT_TRUE(got == expected) << "trial " << trial;
  }
}

TYPED_TEST(Lanes, AnyNumberOfSourcesIsSummedInOrder) {
  constexpr Extent extent{7, 11 * pack_bytes};
  constexpr Index count = Index{extent.rows} * extent.bytes / 2;
  for (int sources = 1; sources <= 9; ++sources) {
    std::vector<bf16> values((sources + 1) * count);
    std::vector<float> sums(count);
    for (Index i = 0; i < sources * count; ++i) {
      values[i] = bf16(static_cast<float>(test::small_integer(test::hash(sources, i), 9999)) / 77);
      sums[i % count] += static_cast<float>(values[i]);
    }
    std::vector<Rows> tiles(sources + 1);
    for (int i = 0; i <= sources; ++i)
      tiles[i] = {reinterpret_cast<std::byte*>(&values[i * count]), extent.bytes};
    const std::span<const Rows> all(tiles);
    TypeParam::run([&](TypeParam team) {
      reduce_rows(team, Reducer<bf16>{}, all.first(sources), extent, all.last(1));
    });
    for (Index i = 0; i < count; ++i)
      ASSERT_EQ(values[sources * count + i].bits, bf16(sums[i]).bits);
  }
}

TYPED_TEST(Lanes, LinesAreSummedIntoSeveralPlacesAndNoFurther) {
  constexpr int count = 11 * TypeParam::lanes * pack_bytes / 4 - 5 * pack_bytes;
  constexpr int room = count + 100;
  for (int sources = 1; sources <= 5; ++sources) {
    std::vector<std::vector<std::int32_t>> lines(sources + 2, std::vector<std::int32_t>(room));
    std::vector<std::int32_t> sums(room);
    for (int i = 0; i < sources * count; ++i) {
      sums[i % count] += lines[i / count][i % count] =
          test::small_integer(test::hash(sources, i), 999);
    }
    const auto line = [&](int i) { return reinterpret_cast<std::byte*>(lines[i].data()); };
    TypeParam::run([&](TypeParam team) {
      reduce_line<2>(team, Reducer<std::int32_t>{}, sources, line, 4 * count, 2,
                     [&](int i) { return LineEnd{line(sources + i), i == 1}; });
      finish_streaming();
    });
    EXPECT_EQ(lines[sources], sums);
    EXPECT_EQ(lines[sources + 1], sums);
  }
}

TYPED_TEST(Lanes, SlotsOfAnyShapeAreSummedIntoSeveralPlacesAndNoFurther) {
  test::Dice dice(5);
  for (int trial = 0; trial < 12; ++trial) {
    const auto count = static_cast<int>(dice.between(1, 5));
    const Extent extent{static_cast<int>(dice.between(1, 40)),
                        static_cast<int>(dice.between(1, 9)) * pack_bytes};
    const int words = extent.bytes / 4;
    const int pitch = extent.pitch() / 4;
    const int slot = extent.rows * pitch;
    std::vector<std::int32_t> terms(std::size_t{1} * count * slot);
    std::vector<std::int32_t> expected(std::size_t{2} * slot);
    for (int i = 0; i < count * slot; ++i) {
      terms[i] = test::small_integer(test::hash(trial, i), 999);
      if (i % pitch < words) expected[slot + i % slot] = expected[i % slot] += terms[i];
    }
    std::vector<std::int32_t> sums(expected.size());
    const auto bytes = [](std::int32_t& word) { return reinterpret_cast<std::byte*>(&word); };
    const std::array places{Rows{bytes(sums[0]), extent.pitch()},
                            Rows{bytes(sums[slot]), extent.pitch()}};
    TypeParam::run([&](TypeParam team) {
      sum_slots(team, Reducer<std::int32_t>{}, {bytes(terms[0]), 4 * slot, count, extent}, places);
      finish_streaming();
    });
    EXPECT_EQ(sums, expected);
  }
}

TYPED_TEST(Lanes, CrewsTakeEachTaskOnce) {
  std::vector<std::atomic<int>> visits(3 * 5 + 2 * 7);
  TypeParam::run([&](TypeParam team) {
    Crew crew(team);
    crew.deal(3, 5, [&](int list, int i) { visits.at(5 * list + i) += 1 + crew.lane(); });
    crew.deal(2, 7, [&](int list, int i) { visits.at(15 + 7 * list + i) += 1 + crew.lane(); });
  });
  for (const auto& sum : visits) EXPECT_EQ(sum, crew_lanes * (crew_lanes + 1) / 2);
}

TYPED_TEST(Lanes, ThePortableLoopMultipliesBothLayoutsOfB) {
  constexpr Index m = 21;
  constexpr Index n = 70;
  constexpr Index k = 35;
  std::vector<fp16> values(m * k + k * n);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = fp16(static_cast<float>(test::small_integer(test::hash(i), 9)));
  }
  std::vector<float> bias(n);
  std::iota(bias.begin(), bias.end(), 1.0F);
  const fp16* b = &values[m * k];
  for (const ConstMatrix& layout : {matrix(b, k, n), matrix(b, n, k).transposed()}) {
    GemmJob job{};
    job.schedule.store_tile = {m, n};
    job.schedule.weave = Weave::none(m);
    job.source = {matrix(values.data(), m, k), layout, Weave::none(m), {}};
    job.epilogue.column_bias = weft::vector(bias.data(), n);
    job.out_type = Type::fp32;
    job.out.element_bytes = sizeof(float);
    typename PortableLoop<TypeParam>::Shared shared{};
    Bytes outbox{};
    Rows got{};
    TypeParam::run([&](TypeParam team) {
      const Rows rows =
          PortableLoop<TypeParam>(team, job, shared, outbox.data()).take({}, {0, 0, m, n});
      if (team.lane() == 0) got = rows;
    });
    for (Index i = 0; i < m * n; ++i) {
      float sum = bias[i % n];
      for (Index d = 0; d < k; ++d) {
        sum += static_cast<float>(values[i / n * k + d]) *
               static_cast<float>(b[d * layout.row_stride + i % n * layout.column_stride]);
      }
      ASSERT_EQ(reinterpret_cast<float*>(got.at(i / n, 0))[i % n], sum);
    }
  }
}

}  // namespace
