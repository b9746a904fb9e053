#include "collectives/hopper_kernels.hpp"

#include <cudaTypedefs.h>

#include <algorithm>
#include <array>
#include <optional>

#include "collectives/gemm_plan.hpp"
#include "collectives/hopper_plan.hpp"
#include "src/text.hpp"
#include "weft/device/gemm/epilogue_kernels.hpp"
#include "weft/device/gemm/hopper/kernel.hpp"
#include "weft/device/gpu_launch.hpp"
#include "weft/device/vendor.hpp"

namespace weft::hopper {

namespace {

using namespace device::hopper;
using device::NoFunctor;
using vendor::check;

static_assert(Shape{most_rows, Index{most_boxes} * box_side} == largest_store_tile);

/// An operand as TMA sees it: rows that are contiguous and begin on 16 bytes.
struct Operand {
  Major major;
  ConstMatrix rows;
};

// In elements.
constexpr Index tma_alignment = 8;
constexpr Index longest_tma_step = 1LL << 39;

std::optional<ConstMatrix> as_tma_rows(ConstMatrix matrix) {
  if (matrix.rows == 1) matrix.row_stride = round_up(matrix.columns, tma_alignment);
  const bool contiguous = matrix.column_stride == 1 || matrix.columns == 1;
  const bool aligned = reinterpret_cast<std::uintptr_t>(matrix.data) % 16 == 0 &&
                       matrix.row_stride % tma_alignment == 0;
  const bool in_range = matrix.row_stride >= matrix.columns && matrix.row_stride < longest_tma_step;
  if (matrix.shape().empty() || !contiguous || !aligned || !in_range) return std::nullopt;
  return matrix;
}

/// `matrix` has its columns along K. A box, too, must begin on 16 bytes, and its first row may be
/// any sum of `row_steps`.
std::optional<Operand> as_operand(const ConstMatrix& matrix, std::array<Index, 2> row_steps) {
  if (const auto rows = as_tma_rows(matrix)) return Operand{Major::k, *rows};
  const auto rows = as_tma_rows(matrix.transposed());
  if (rows && (row_steps[0] | row_steps[1]) % tma_alignment == 0) return Operand{Major::mn, *rows};
  return std::nullopt;
}

std::optional<std::array<Operand, 2>> operands_of(const device::GemmJob& job) {
  const device::Schedule& schedule = job.schedule;
  const bool one_box_row = job.source.weave.strips == 1 && schedule.order.rows == 1;
  const auto a =
      as_operand(job.source.a, {one_box_row ? 0 : strip_rows(job), job.source.weave.stride});
  const auto b =
      as_operand(job.source.b.transposed(), {schedule.tile.columns, job.epilogue.gate_offset});
  return a && b ? std::optional(std::array{*a, *b}) : std::nullopt;
}

/// Through the runtime, so that the library loads on machines without a driver.
PFN_cuTensorMapEncodeTiled_v12000 tensor_map_encoder() {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                         cudaEnableDefault),
        "finding the TMA encoder");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

/// `count` matrices that begin `step` rows apart.
struct Stack {
  int count = 1;
  Index step = 0;
};

/// A box has `box_rows` along M or N, 64 along K, and all of a stack.
CUtensorMap tensor_map(const Operand& operand, cuuint32_t box_rows, Stack stack = {}) {
  const ConstMatrix& rows = operand.rows;
  static const auto encode = tensor_map_encoder();
  const auto wide = [](Index value) { return static_cast<cuuint64_t>(value); };
  const std::array extents{wide(rows.columns), wide(rows.rows), wide(stack.count)};
  const std::array pitches{wide(2 * rows.row_stride), wide(2 * rows.row_stride * stack.step)};
  std::array<cuuint32_t, 3> box{box_side, box_side, static_cast<cuuint32_t>(stack.count)};
  box[operand.major == Major::k ? 1 : 0] = box_rows;
  const auto swizzle = box[0] == box_side ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE;
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  CUtensorMap map{};
  const CUresult result = encode(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, stack.count > 1 ? 3 : 2, const_cast<void*>(rows.data),
      extents.data(), pitches.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    fail(ErrorCode::system, "describing an operand to TMA: driver error ", result);
  }
  return map;
}

Maps maps_of(const Operand& operand, const Boxes& boxes) {
  return {tensor_map(operand, boxes.rows),
          boxes.edge_rows > 0 ? tensor_map(operand, boxes.edge_rows) : CUtensorMap{}};
}

/// The stack has only the rows that every shard has, so a tile that needs more cannot use it.
void stack_shards(Operand a, const device::Weave& weave, Operands& operands) {
  if (weave.strips == 1 || a.major != Major::k || operands.plan.across > 1) return;
  a.rows.rows = std::min(weave.stride, a.rows.rows - (weave.strips - 1) * weave.stride);
  if (a.rows.rows <= 0 || a.rows.row_stride >= longest_tma_step / weave.stride) return;
  operands.shards = tensor_map(a, weave.strip_rows, {weave.strips, weave.stride});
  operands.plan.one_box_rows =
      static_cast<int>(a.rows.rows - (a.rows.rows < weave.length ? weave.strip_rows - 1 : 0));
}

}  // namespace

void load_kernels() { device::allow_shared_memory(gemm_kernel<NoFunctor>, sizeof(Shared)); }

bool runs(const device::GemmJob& job) {
  // A plan made for a smaller GPU may cut tiles where the outbox does not.
  const device::Schedule& schedule = job.schedule;
  const Index outbox_columns = outbox_row_bytes / job.out.element_bytes;
  return schedule.store_tile.columns == std::min(schedule.tile.columns, outbox_columns) &&
         operands_of(job);
}

void launch(const device::GemmJob& job, const CustomEpilogue& custom, Stream stream) {
  const auto [a, b] = operands_of(job).value();  // NOLINT(bugprone-unchecked-optional-access)
  const BlockPlan plan = plan_block(job, a.major, b.major);
  Parameters parameters{{maps_of(a, plan.a), {}, maps_of(b, plan.b), plan}, job};
  stack_shards(a, job.source.weave, parameters.operands);
  const device::Grid grid{.teams = job.schedule.teams * job.schedule.split,
                          .lanes = block_lanes,
                          .shared_bytes = sizeof(Shared),
                          .overlaps = true,
                          .cluster = plan.cluster()};
  if (custom.kernels) {
    const auto& functor = custom.kernels->as<device::HopperFunctor>();
    return functor.launch_wgmma(&parameters, custom.origin, grid, stream);
  }
  launch_kernel(gemm_kernel<NoFunctor>, parameters, grid, stream, NoFunctor{});
}

}  // namespace weft::hopper
