#include "collectives/hopper_kernels.hpp"

#include <cudaTypedefs.h>

#include <algorithm>
#include <array>
#include <optional>

#include "collectives/gemm_plan.hpp"
#include "collectives/gpu_launch.hpp"
#include "collectives/tile_model.hpp"
#include "src/text.hpp"
#include "weft/device/gemm/hopper/kernel.hpp"
#include "weft/device/vendor.hpp"

namespace weft::hopper {

namespace {

using namespace device::hopper;
using vendor::check;

static_assert(Shape{most_rows, Index{most_boxes} * box_side} == largest_store_tile);

struct Parameters {
  Operands operands;
  device::GemmJob job;
};

__global__ void __launch_bounds__(block_lanes, 1) gemm_kernel(WEFT_GRID_CONSTANT Parameters all) {
  extern __shared__ Shared block_memory[];  // NOLINT
  run_block(all.job, all.operands, block_memory[0]);
}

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

/// Of a tile's strips of A.
int strip_rows(const device::GemmJob& job) {
  const device::Weave& weave = job.source.weave;
  return weave.strips > 1 ? weave.strip_rows : static_cast<int>(job.schedule.tile.rows);
}

std::optional<std::array<Operand, 2>> operands_of(const device::GemmJob& job) {
  const device::Schedule& schedule = job.schedule;
  const bool one_box_row = job.source.weave.strips == 1 && schedule.tile_rows == 1;
  const auto a =
      as_operand(job.source.a, {one_box_row ? 0 : strip_rows(job), job.source.weave.stride});
  const auto b =
      as_operand(job.source.b.transposed(),
                 {schedule.tile.columns, job.epilogue.gated() ? schedule.product.columns : 0});
  return a && b ? std::optional(std::array{*a, *b}) : std::nullopt;
}

constexpr int swizzled_rows = 8;

/// Where two blocks share a tile's rows of A, those come in two runs at least.
Boxes boxes_of_a(const device::GemmJob& job, Major major, bool shared) {
  const device::Weave& weave = job.source.weave;
  const bool halves = shared && major == Major::k && weave.strips == 1;
  const int run_rows =
      halves ? round_up(ceil_div(strip_rows(job), 2), swizzled_rows) : strip_rows(job);
  const int across = weave.strips > 1 ? sliver_rows : box_side;
  const int rows = major == Major::k ? run_rows : across;
  return {.major = major,
          .rows = rows,
          .runs = halves ? 2 : weave.strips,
          .run_step = halves ? run_rows : static_cast<int>(weave.stride),
          .per_run = ceil_div(run_rows, rows),
          .box_step = rows,
          .offset = 0};
}

/// With fewer than 64 rows of A, a wgmma reads on into B, for sums that nobody looks at.
Boxes boxes_of_b(const device::GemmJob& job, Major major, const BlockPlan& plan) {
  const auto columns = static_cast<int>(job.schedule.tile.columns);
  const bool gated = job.epilogue.gated();
  const int rows =
      major == Major::k && !gated
          ? round_up(ceil_div(columns, plan.paired && !plan.shares_a ? 2 : 1), swizzled_rows)
          : box_side;
  return {.major = major,
          .rows = rows,
          .runs = ceil_div(columns, rows),
          .run_step = rows,
          .per_run = gated ? 2 : 1,
          .box_step = static_cast<int>(job.schedule.product.columns),
          .offset = round_up(plan.a.bytes(), swizzled_rows * box_row_bytes)};
}

/// For how many steps of the next tile the senders may keep the outbox.
int steps_to_send(const device::GemmJob& job) {
  if (job.family() == device::Family::reduced_in_slices) return 40;
  return job.is_collective() ? 24 : 7;
}

void plan_stages(const device::GemmJob& job, BlockPlan& plan) {
  const device::Schedule& schedule = job.schedule;
  const int outbox_columns = round_up(static_cast<int>(schedule.store_tile.columns), 16);
  plan.outbox_pitch = device::Extent{1, outbox_columns * job.out.element_bytes}.pitch();
  const int outbox_rows = round_up(static_cast<int>(schedule.tile.rows), 16) + spare_outbox_rows;
  plan.outbox_bytes = outbox_rows * plan.outbox_pitch;
  plan.loaded_bytes = plan.a.bytes() + plan.b.bytes();
  plan.stage_bytes = plan.b.offset + plan.b.bytes();
  const auto stages_in = [&](int bytes) {
    return std::min(+most_stages, bytes / plan.stage_bytes);
  };
  plan.stages = stages_in(Shared::pool_bytes - box_bytes);  // A wgmma may read past the last.
  plan.narrow_stages = std::min(stages_in(Shared::pool_bytes - plan.outbox_bytes), plan.stages);
  plan.narrow_steps = plan.narrow_stages < plan.stages ? steps_to_send(job) : plan.steps;
  plan.early_steps = (plan.b_streams ? 128 << 10 : 64 << 10) / plan.b.bytes();
}

BlockPlan plan_block(const device::GemmJob& job, Major a, Major b) {
  const device::Schedule& schedule = job.schedule;
  const auto columns = static_cast<int>(schedule.tile.columns);
  const bool slivers = a == Major::mn && job.source.weave.strips > 1;
  BlockPlan plan{};
  plan.paired = schedule.split == 1 && teams_pair_up(schedule);
  plan.shares_a = plan.paired && schedule.tile_rows == 1;
  plan.a = boxes_of_a(job, a, plan.shares_a);
  plan.b = boxes_of_b(job, b, plan);
  plan.strips = device::Divisor(job.source.weave.strips);
  plan.split = device::Divisor(schedule.split);
  plan.steps = static_cast<int>(ceil_div<Index>(job.source.a.columns, box_side));
  plan.multipliers = ceil_div(static_cast<int>(schedule.tile.rows), box_side);
  plan.width =
      job.epilogue.gated() ? 2 * round_up(columns, box_side) : round_up(columns, width_step);
  const int height = round_up(static_cast<int>(schedule.tile.rows), height_step);
  plan.swapped = a == Major::k && schedule.split == 1 &&
                 is_swapped(schedule.tile, job.out.element_bytes, job.epilogue.gated());
  plan.instruction =
      number_of({job.source.a.type, a, b, plan.swapped, plan.swapped ? height : plan.width});
  plan.a_layout = slivers ? sliver_layout : box_layout(a);
  plan.a_step_bytes = slivers ? sliver_step_bytes : step_bytes(a);
  plan.parts = static_cast<int>(ceil_div(schedule.tile.columns, schedule.store_tile.columns));
  plan.has_single_boxes = plan.a.per_run * plan.b.per_run == 1 &&
                          plan.a.runs == (plan.shares_a ? 2 : 1) &&
                          plan.b.runs == (plan.paired && !plan.shares_a ? 2 : 1);
  plan.b_streams = schedule.tile_rows <= (plan.paired ? 2 : 1);
  plan.admits_successor = job.fills_device && job.route.kind == device::Route::local &&
                          !job.source.supply.borrows_slots && schedule.tiles() > 0;
  plan_stages(job, plan);
  return plan;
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

/// The stack has only the rows that every shard has, so a tile that needs more cannot use it.
void stack_shards(Operand a, const device::Weave& weave, Operands& operands) {
  if (weave.strips == 1 || a.major != Major::k || operands.plan.shares_a) return;
  a.rows.rows = std::min(weave.stride, a.rows.rows - (weave.strips - 1) * weave.stride);
  if (a.rows.rows <= 0 || a.rows.row_stride >= longest_tma_step / weave.stride) return;
  operands.shards = tensor_map(a, weave.strip_rows, {weave.strips, weave.stride});
  operands.plan.one_box_rows =
      static_cast<int>(a.rows.rows - (a.rows.rows < weave.length ? weave.strip_rows - 1 : 0));
}

}  // namespace

void load_kernels() { allow_shared_memory(gemm_kernel, sizeof(Shared)); }

bool runs(const device::GemmJob& job) {
  // A plan made for a smaller GPU may cut tiles where the outbox does not.
  const device::Schedule& schedule = job.schedule;
  const Index outbox_columns = outbox_row_bytes / job.out.element_bytes;
  return schedule.store_tile.columns == std::min(schedule.tile.columns, outbox_columns) &&
         operands_of(job);
}

void launch(const device::GemmJob& job, Stream stream) {
  const auto [a, b] = operands_of(job).value();  // NOLINT(bugprone-unchecked-optional-access)
  const BlockPlan plan = plan_block(job, a.major, b.major);
  Parameters parameters{{tensor_map(a, plan.a.rows), {}, tensor_map(b, plan.b.rows), plan}, job};
  stack_shards(a, job.source.weave, parameters.operands);
  launch_kernel(gemm_kernel, parameters,
                {.teams = job.schedule.teams * job.schedule.split,
                 .lanes = block_lanes,
                 .shared_bytes = sizeof(Shared),
                 .overlaps = true,
                 .cluster = plan.paired ? 2 : job.schedule.split},
                stream);
}

}  // namespace weft::hopper
