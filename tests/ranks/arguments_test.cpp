#include "tests/support/errors.hpp"
#include "tests/support/gemm_case.hpp"
#include "tests/support/plain_case.hpp"
#include "tests/support/world.hpp"

namespace test {
namespace {

using weft::Gemm;
using weft::Op;
using weft::Type;

/// Each test ends by showing that the communicator still works.
class Arguments : public testing::Test {
 protected:
  void TearDown() override {
    expect_exact(world(), {.fusion = Fusion::all_reduce, .whole = {20, 30}, .k = 16});
  }

  testing::AssertionResult refuses_gemm(std::string_view phrase,
                                        const std::function<void(Gemm&)>& spoil,
                                        Fusion fusion = Fusion::all_reduce) {
    Gemm gemm{.a = a.matrix(24, 8), .b = b.matrix(8, 24), .out = out.matrix(24, 24)};
    spoil(gemm);
    return refuses(phrase, [&] { run(fusion, gemm, world()); });
  }

  weft::Buffer<weft::bf16> a = world().allocate_local<weft::bf16>(1024);
  weft::Buffer<weft::bf16> b = world().allocate_local<weft::bf16>(1024);
  weft::Buffer<float> out = world().allocate<float>(1024);
};

TEST_F(Arguments, WrongShapes) {
  EXPECT_TRUE(refuses_gemm("b is 7x24", [](Gemm& g) { g.b.rows = 7; }));
  EXPECT_TRUE(refuses_gemm("a is -1x8", [](Gemm& g) { g.a.rows = -1; }));
  EXPECT_TRUE(refuses_gemm("a is 2147483648x8", [](Gemm& g) { g.a.rows = 1L << 31; }));
  EXPECT_TRUE(refuses_gemm("a has a stride", [](Gemm& g) { g.a.row_stride = 1L << 62; }));
  EXPECT_TRUE(refuses_gemm("out is 24x24 with strides 8", [](Gemm& g) { g.out.row_stride = 8; }));
  EXPECT_TRUE(refuses_gemm("out spans", [](Gemm& g) { g.out.row_stride = 100; }));
  EXPECT_TRUE(refuses_gemm("column_bias has 1024", [&](Gemm& g) { g.column_bias = b.vector(); }));
  EXPECT_TRUE(refuses_gemm("store_tile is 0x8", [](Gemm& g) { g.tuning.store_tile = {0, 8}; }));
  EXPECT_TRUE(refuses("holds no 64x64", [&] { std::ignore = out.matrix(64, 64); }));
  for (const Fusion fusion : all_fusions) {
    EXPECT_TRUE(refuses_gemm("out is 23x23", [&](Gemm& g) { g.out = out.matrix(23, 23); }, fusion));
  }
}

TEST_F(Arguments, EpiloguesThatCannotApply) {
  using enum weft::Activation;
  EXPECT_TRUE(refuses_gemm("partial product", [](Gemm& g) { g.activation = gelu; }));
  const auto odd_gate = [](Gemm& g) {
    g.activation = swiglu;
    g.b.columns = 23;
  };
  EXPECT_TRUE(refuses_gemm("swiglu needs two halves", odd_gate, Fusion::none));
  EXPECT_TRUE(
      refuses_gemm("the product is 24x12", [](Gemm& g) { g.activation = swiglu; }, Fusion::none));
  EXPECT_TRUE(refuses_gemm("accumulate needs fp32", [](Gemm& g) {
    g.out.type = Type::bf16;
    g.accumulate = true;
  }));
  EXPECT_TRUE(refuses_gemm("split is 9", [](Gemm& g) { g.tuning.split = 9; }));
}

TEST_F(Arguments, WrongHeadsOrGatheredOperands) {
  const Index m = ranks();
  Gemm gemm{.a = a.matrix(1, 8), .b = b.matrix(8, 24), .out = out.matrix(m, 24)};
  const auto with_heads = [&](weft::Heads heads) {
    return [=] { gemm_all_to_all(gemm, heads, world()); };
  };
  EXPECT_TRUE(refuses("heads are 8 + 2 x 1 of size 4", with_heads({8, 1, 4})));
  EXPECT_TRUE(refuses("heads are 0", with_heads({0, 3, 4})));
  EXPECT_TRUE(ranks() == 1 || refuses("heads.query is 1", with_heads({1, 1, 8})));

  const auto into = [&](weft::Matrix gathered) {
    return [=] { all_gather_gemm(gemm, weft::Axis::rows, gathered, world()); };
  };
  EXPECT_TRUE(refuses("gathered is fp32", into(out.matrix(m, 8))));
  EXPECT_TRUE(refuses("x9; expected", into(a.matrix(m, 9))));
  EXPECT_TRUE(refuses("gathered overlaps b", into(b.matrix(m, 8))));
  gemm.tuning.staging_bytes = 15;
  EXPECT_TRUE(refuses("pass gathered", [&] { all_gather_gemm(gemm, weft::Axis::rows, world()); }));
}

TEST_F(Arguments, WrongTypes) {
  EXPECT_TRUE(refuses_gemm("a is fp32", [](Gemm& g) { g.a.type = Type::fp32; }));
  EXPECT_TRUE(refuses_gemm("b is fp16, but a is bf16", [](Gemm& g) { g.b.type = Type::fp16; }));
  EXPECT_TRUE(refuses_gemm("out is int32", [](Gemm& g) { g.out.type = Type::int32; }));
  EXPECT_TRUE(refuses_gemm("row_scale is int8",
                           [&](Gemm& g) { g.row_scale = {a.data(), Type::int8, 24}; }));
  EXPECT_TRUE(refuses("main_loop is", [&] {
    const auto loop = on_gpu() ? weft::MainLoop::blas : weft::MainLoop::wgmma;
    weft::gemm(
        {.a = a.matrix(8, 8), .b = b.matrix(8, 8), .out = out.matrix(8, 8), .tuning = {loop}},
        world());
  }));
  EXPECT_TRUE(
      refuses("type is not", [&] { weft::all_gather(a.data(), b.data(), 1, Type{99}, world()); }));
  EXPECT_TRUE(
      refuses("op is not", [&] { weft::all_reduce(a.data(), b.data(), 1, Op{-1}, world()); }));
}

TEST_F(Arguments, NullPointers) {
  weft::bf16* null = nullptr;
  EXPECT_TRUE(refuses_gemm("a is null", [](Gemm& g) { g.a.data = nullptr; }));
  EXPECT_TRUE(refuses_gemm("b is null", [](Gemm& g) { g.b.data = nullptr; }));
  EXPECT_TRUE(refuses_gemm("out is null", [](Gemm& g) { g.out.data = nullptr; }));
  EXPECT_TRUE(refuses_gemm("row_bias is null", [](Gemm& g) { g.row_bias.size = 24; }));
  EXPECT_TRUE(
      refuses("send is null", [&] { weft::all_reduce(null, a.data(), 1, Op::sum, world()); }));
  EXPECT_TRUE(refuses("recv is null", [&] { weft::all_to_all(a.data(), null, 1, world()); }));
  weft::all_gather(null, null, 0, world());
}

TEST_F(Arguments, HostPointers) {
  NEEDS_GPU();
  std::vector<weft::bf16> host(2048);
  EXPECT_TRUE(refuses_gemm("b is host memory", [&](Gemm& g) { g.b.data = host.data(); }));
  EXPECT_TRUE(refuses_gemm("out is host memory", [&](Gemm& g) { g.out.data = host.data(); }));
  EXPECT_TRUE(refuses_gemm("row_scale is host memory",
                           [&](Gemm& g) { g.row_scale = weft::vector(host.data(), 24); }));
  EXPECT_TRUE(
      refuses("send is host memory", [&] { weft::all_gather(host.data(), a.data(), 1, world()); }));
}

TEST_F(Arguments, BuffersThatOverlapOverflowOrAreGone) {
  float* data = out.data();
  EXPECT_TRUE(refuses_gemm("out overlaps a", [&](Gemm& g) { g.a.data = data + 8; }));
  EXPECT_TRUE(refuses("overlap", [&] { weft::all_reduce(data, data + 1, 8, Op::sum, world()); }));
  EXPECT_TRUE(refuses("overlap", [&] { weft::all_to_all(data, data, 8, world()); }));
  EXPECT_TRUE(
      refuses("send spans 4100", [&] { weft::all_reduce(data, data, 1025, Op::sum, world()); }));
  EXPECT_TRUE(refuses("count is", [&] { weft::all_reduce(data, data, ~0UL, Op::sum, world()); }));
  EXPECT_TRUE(refuses("rank is -1", [&] { std::ignore = world().peer_pointer(data, -1); }));
  EXPECT_TRUE(
      refuses("pointer is in no buffer", [&] { std::ignore = world().peer_pointer(a.data(), 0); }));
  out = {};
  EXPECT_TRUE(refuses("released", [&] { weft::all_reduce(data, data, 1, Op::sum, world()); }));
}

}  // namespace
}  // namespace test
