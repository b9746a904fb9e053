#include <functional>

#include "tests/support/errors.hpp"
#include "tests/support/trials.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using weft::Axis;
using weft::Op;
using weft::Type;

/// Each test ends by showing that the communicator still works.
class PlainArguments : public testing::Test {
 protected:
  void TearDown() override { expect_exact(comm, {.count = 100}); }

  weft::Communicator& comm = world();
  weft::Buffer<float> first = comm.allocate<float>(4096);
  weft::Buffer<float> second = comm.allocate_local<float>(4096);
  float* a = first.data();
  float* b = second.data();
  float* null = nullptr;
  std::vector<std::size_t> ones = std::vector<std::size_t>(ranks(), 1);
  weft::Blocks blocks{ones};
};

#define EXPECT_REFUSED(phrase, ...) EXPECT_TRUE(refuses(phrase, [&] { __VA_ARGS__; }))

TEST_F(PlainArguments, RanksThatDoNotExist) {
  for (const int nobody : {-1, ranks()}) {
    EXPECT_REFUSED("root is", weft::broadcast(a, b, 1, nobody, comm));
    EXPECT_REFUSED("root is", weft::reduce(a, b, 1, Op::sum, nobody, comm));
    EXPECT_REFUSED("root is", weft::gather(a, b, 1, nobody, comm));
    EXPECT_REFUSED("root is", weft::scatter(a, b, 1, nobody, comm));
    EXPECT_REFUSED("peer is", weft::send(a, 1, nobody, comm));
    EXPECT_REFUSED("peer is", weft::recv(a, 1, nobody, comm));
  }
}

TEST_F(PlainArguments, TypesOperationsAndScales) {
  const auto no_type = static_cast<Type>(weft::type_count);
  EXPECT_REFUSED("type is not", weft::broadcast(a, b, 1, no_type, 0, comm));
  EXPECT_REFUSED("type is not", weft::send(a, 1, no_type, 0, comm));
  EXPECT_REFUSED("type is not", weft::all_gather_v(a, b, blocks, no_type, comm));
  EXPECT_REFUSED("op is not", weft::reduce_scatter(a, b, 1, static_cast<Op>(weft::op_count), comm));
  EXPECT_REFUSED("needs a scale", weft::all_reduce(a, b, 1, Op::premultiplied_sum, comm));
  EXPECT_REFUSED("scale is", weft::all_reduce(a, b, 1, weft::premultiplied_sum(2.0), comm));
  EXPECT_REFUSED("scale is",
                 weft::all_reduce(a, b, 1, Type::int32, weft::premultiplied_sum(2.0F), comm));
  EXPECT_REFUSED("scale is", weft::all_reduce(a, b, 1, Type::bf16,
                                              weft::premultiplied_sum(weft::fp16(2)), comm));
  EXPECT_REFUSED("scale is", weft::all_reduce(a, b, 1, weft::premultiplied_sum(null), comm));
}

TEST_F(PlainArguments, HostPointers) {
  NEEDS_GPU();
  float host = 2;
  EXPECT_REFUSED("scale is", weft::all_reduce(a, b, 1, weft::premultiplied_sum(&host), comm));
  EXPECT_REFUSED("data is host memory", weft::send(&host, 1, (rank() + 1) % ranks(), comm));
  EXPECT_REFUSED("blocks", weft::all_gather_v(a, b, {.counts = ones, .on_device = true}, comm));
}

TEST_F(PlainArguments, NullPointers) {
  const int next = (rank() + 1) % ranks();
  EXPECT_REFUSED("send is null", weft::broadcast(null, b, 1, rank(), comm));
  EXPECT_REFUSED("send is null", weft::scatter(null, b, 1, rank(), comm));
  EXPECT_REFUSED("send is null", weft::gather(null, b, 1, next, comm));
  EXPECT_REFUSED("send is null", weft::all_to_all_v(null, blocks, b, blocks, comm));
  EXPECT_REFUSED("recv is null", weft::reduce(a, null, 1, Op::sum, rank(), comm));
  EXPECT_REFUSED("recv is null", weft::gather(a, null, 1, rank(), comm));
  EXPECT_REFUSED("recv is null", weft::broadcast(a, null, 1, next, comm));
  EXPECT_REFUSED("recv is null", weft::reduce_scatter(a, null, 1, Op::sum, comm));
  EXPECT_REFUSED("recv is null", weft::all_gather_v(a, null, blocks, comm));
  EXPECT_REFUSED("recv is null",
                 weft::all_reduce(first.matrix(2, 2), weft::matrix(null, 2, 2), Op::sum, comm));
  EXPECT_REFUSED("data is null", weft::send(null, 1, next, comm));
  EXPECT_REFUSED("data is null", weft::recv(null, 1, next, comm));
}

TEST_F(PlainArguments, OverlapsThatAreNotInPlace) {
  EXPECT_REFUSED("overlap", weft::reduce_scatter(a, a + 1, 8, Op::sum, comm));
  EXPECT_REFUSED("overlap", weft::all_gather(a + 1, a, 8, comm));
  EXPECT_REFUSED("overlap", weft::broadcast(a, a + 1, 8, rank(), comm));
  EXPECT_REFUSED("overlap", weft::reduce(a, a + 1, 8, Op::sum, rank(), comm));
  EXPECT_REFUSED("overlap", weft::gather(a + 1, a, 8, rank(), comm));
  EXPECT_REFUSED("overlap", weft::scatter(a, a + 1, 8, rank(), comm));
  EXPECT_REFUSED("overlap", weft::all_to_all_v(a, blocks, a, blocks, comm));
  EXPECT_REFUSED("overlap",
                 weft::all_reduce(weft::matrix(a, 4, 4, 5), first.matrix(4, 4), Op::sum, comm));
}

TEST_F(PlainArguments, StridedShapesAndTypes) {
  const Index rows = 2L * ranks();
  const weft::Matrix whole = first.matrix(rows, 8);
  EXPECT_REFUSED("recv is 3x7", weft::all_reduce(whole, second.matrix(3, 7), Op::sum, comm));
  EXPECT_REFUSED("recv is 3x8",
                 weft::reduce_scatter(whole, second.matrix(3, 8), Axis::rows, Op::sum, comm));
  EXPECT_REFUSED("send is 3x8", weft::all_gather(second.matrix(3, 8), whole, Axis::rows, comm));
  EXPECT_REFUSED("send is " + std::to_string(rows) + "x8",
                 weft::all_to_all(whole, second.matrix(2, rows), Axis::rows, comm));
  EXPECT_REFUSED("column stride",
                 weft::all_reduce(second.matrix(8, rows).transposed(), whole, Op::sum, comm));
  EXPECT_REFUSED(
      "recv is fp16, but send is bf16",
      weft::all_reduce({a, Type::bf16, 2, 2, 2}, {b, Type::fp16, 2, 2, 2}, Op::sum, comm));
}

TEST_F(PlainArguments, BlocksThatAreNotOneForEachRank) {
  const std::vector<std::size_t> too_many(ranks() + 1);
  for (const weft::Blocks& wrong :
       {weft::Blocks{}, weft::Blocks{too_many}, weft::Blocks{ones, too_many}}) {
    EXPECT_REFUSED("send_blocks", weft::all_to_all_v(a, wrong, b, blocks, comm));
    EXPECT_REFUSED("recv_blocks", weft::all_to_all_v(a, blocks, b, wrong, comm));
    EXPECT_REFUSED("blocks", weft::all_gather_v(a, b, wrong, comm));
  }
}

TEST_F(PlainArguments, MisusedGroups) {
  const weft::ConstMatrix operand{a, Type::bf16, 8, 8, 8};
  const weft::Gemm gemm{.a = operand, .b = operand, .out = second.matrix(8, 8)};
  const auto too_many_messages = [&] {
    for (int i = 0; i <= 4096 / 2; ++i) {
      weft::send(a + i, 1, rank(), comm);
      weft::recv(b + i, 1, rank(), comm);
    }
  };
  EXPECT_REFUSED("no group", weft::group_end());
  EXPECT_REFUSED("in a group", weft::group([&] { weft::gemm_all_reduce(gemm, comm); }));
  EXPECT_REFUSED("itself", weft::send(a, 1, rank(), comm));
  EXPECT_REFUSED("at most 4096", weft::group(too_many_messages));
  EXPECT_REFUSED("no group", weft::group_end());
}

}  // namespace
}  // namespace test
