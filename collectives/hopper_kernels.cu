#include "collectives/hopper_kernels.hpp"

#include <cudaTypedefs.h>

#include <array>
#include <optional>

#include "collectives/gemm_plan.hpp"
#include "src/text.hpp"
#include "weft/device/gemm/hopper/kernel.hpp"
#include "weft/device/vendor.hpp"

namespace weft::hopper {

namespace {

using namespace device::hopper;
using vendor::check;
using Kernel = void (*)(device::GemmJob, OperandMaps);

static_assert(Shape{tile_rows, tile_columns} == largest_store_tile);

/// The one list of instantiations.
template <class T>
Kernel kernel_for(Major a, Major b) {
  using enum Major;
  if (a == k) return b == k ? gemm_kernel<T, k, k> : gemm_kernel<T, k, mn>;
  return b == k ? gemm_kernel<T, mn, k> : gemm_kernel<T, mn, mn>;
}

Kernel kernel_for(Type type, Major a, Major b) {
  return type == Type::bf16 ? kernel_for<bf16>(a, b) : kernel_for<fp16>(a, b);
}

/// An operand as TMA sees it: rows that are contiguous and begin on 16 bytes.
struct Operand {
  Major major;
  ConstMatrix rows;
};

constexpr Index tma_alignment = 8;  // In elements.

std::optional<ConstMatrix> as_tma_rows(ConstMatrix matrix) {
  if (matrix.rows == 1) matrix.row_stride = round_up(matrix.columns, tma_alignment);
  const bool contiguous = matrix.column_stride == 1 || matrix.columns == 1;
  const bool aligned = reinterpret_cast<std::uintptr_t>(matrix.data) % 16 == 0 &&
                       matrix.row_stride % tma_alignment == 0;
  const bool in_range = matrix.row_stride >= matrix.columns && matrix.row_stride < (1LL << 39);
  if (matrix.shape().empty() || !contiguous || !aligned || !in_range) return std::nullopt;
  return matrix;
}

/// `matrix` has its columns along K. A box, too, must begin on 16 bytes.
std::optional<Operand> as_operand(const ConstMatrix& matrix, Index tile_extent) {
  if (const auto rows = as_tma_rows(matrix)) return Operand{Major::k, *rows};
  const auto rows = as_tma_rows(matrix.transposed());
  if (rows && tile_extent % tma_alignment == 0) return Operand{Major::mn, *rows};
  return std::nullopt;
}

std::optional<std::array<Operand, 2>> operands_of(const device::GemmJob& job) {
  const auto a = as_operand(job.source.a, job.schedule.tile.rows);
  const auto b = as_operand(job.source.b.transposed(), job.schedule.tile.columns);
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

CUtensorMap tensor_map(const ConstMatrix& rows) {
  static const auto encode = tensor_map_encoder();
  const std::array extents{static_cast<cuuint64_t>(rows.columns),
                           static_cast<cuuint64_t>(rows.rows)};
  const auto pitch = static_cast<cuuint64_t>(rows.row_stride) * 2;
  const std::array<cuuint32_t, 2> box{box_side, box_side};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map{};
  const CUresult result = encode(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<void*>(rows.data), extents.data(), &pitch,
      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    fail(ErrorCode::system, "describing an operand to TMA: driver error ", result);
  }
  return map;
}

}  // namespace

void load_kernels() {
  for (const Type type : {Type::bf16, Type::fp16}) {
    for (const Major a : {Major::k, Major::mn}) {
      for (const Major b : {Major::k, Major::mn}) {
        check(cudaFuncSetAttribute(kernel_for(type, a, b),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)),
              "loading kernels");
      }
    }
  }
}

bool runs(const device::GemmJob& job) {
  // A plan made for a smaller GPU may cut tiles where the outbox does not.
  const device::Schedule& schedule = job.schedule;
  const Index outbox_columns = outbox_row_bytes / job.exchange.out.element_bytes;
  return schedule.store_tile.columns == std::min(schedule.tile.columns, outbox_columns) &&
         operands_of(job);
}

void launch(const device::GemmJob& job, Stream stream) {
  const auto [a, b] = operands_of(job).value();  // NOLINT(bugprone-unchecked-optional-access)
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {teams_pair_up(job.schedule) ? 2U : 1U, 1, 1};
  const cudaLaunchConfig_t config{.gridDim = job.schedule.teams,
                                  .blockDim = block_lanes,
                                  .dynamicSmemBytes = sizeof(Shared),
                                  .stream = stream.as<cudaStream_t>(),
                                  .attrs = &cluster,
                                  .numAttrs = 1};
  check(cudaLaunchKernelEx(&config, kernel_for(job.source.a.type, a.major, b.major), job,
                           OperandMaps{tensor_map(a.rows), tensor_map(b.rows)}),
        "launching a kernel");
}

}  // namespace weft::hopper
