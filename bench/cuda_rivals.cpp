#include <cublas_v2.h>
#include <mpi.h>
#include <nccl.h>

#include <array>
#include <cstdlib>
#include <stdexcept>

#include "bench/rivals.hpp"

namespace bench {

namespace {

using Nccl = std::shared_ptr<ncclComm>;

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(result) + ": " +
                           ncclGetLastError(nullptr));
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

/// What lets NCCL, from 2.32 on, run several ranks on one GPU. The user's own settings win.
void prepare_nccl_for_sharing(int ranks) {
  const std::map<std::string, std::string> settings{{"NCCL_MULTI_RANK_GPU_ENABLE", "1"},
                                                    {"NCCL_MAX_CTAS", std::to_string(128 / ranks)},
                                                    {"NCCL_SOCKET_IFNAME", "lo"},
                                                    {"NCCL_IB_DISABLE", "1"},
                                                    {"NCCL_RAS_ENABLE", "0"}};
  for (const auto& [name, value] : settings) {
    setenv(name.c_str(), value.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
  }
}

Nccl start_nccl(const weft::Communicator& comm) {
  if (comm.size() > std::ssize(weft::devices())) prepare_nccl_for_sharing(comm.size());
  ncclUniqueId id{};
  if (comm.rank() == 0) check(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t nccl = nullptr;
  check(ncclCommInitRank(&nccl, comm.size(), id, comm.rank()));
  return {nccl, ncclCommDestroy};
}

std::shared_ptr<void> window_memory(const Nccl& nccl, std::size_t bytes) {
  void* memory = nullptr;
  ncclWindow_t window = nullptr;
  check(ncclMemAlloc(&memory, bytes));
  check(ncclCommWindowRegister(nccl.get(), memory, bytes, &window, NCCL_WIN_COLL_SYMMETRIC));
  return {memory, [nccl, window](void* start) {
            ncclCommWindowDeregister(nccl.get(), window);
            ncclMemFree(start);
          }};
}

ncclResult_t run_nccl(ncclComm_t nccl, const Traffic& traffic, const void* send, void* recv,
                      cudaStream_t stream) {
  constexpr std::array types{ncclInt8,   ncclUint8,   ncclInt32,    ncclUint32,  ncclInt64,
                             ncclUint64, ncclFloat16, ncclBfloat16, ncclFloat32, ncclFloat64};
  const ncclDataType_t type = types.at(static_cast<int>(traffic.type));
  switch (traffic.collective) {
    case Collective::all_reduce:
      return ncclAllReduce(send, recv, traffic.count, type, ncclSum, nccl, stream);
    case Collective::all_gather:
      return ncclAllGather(send, recv, traffic.count, type, nccl, stream);
    case Collective::all_to_all: return ncclAlltoAll(send, recv, traffic.count, type, nccl, stream);
    default: return ncclAllReduce(send, recv, 1, ncclInt8, ncclSum, nccl, stream);  // A barrier.
  }
}

/// cuBLAS is column-major, so it is asked for the transpose.
void run_cublas(cublasHandle_t cublas, const weft::Gemm& gemm) {
  const cudaDataType type = gemm.a.type == weft::Type::bf16 ? CUDA_R_16BF : CUDA_R_16F;
  const int m = static_cast<int>(gemm.a.rows);
  const int n = static_cast<int>(gemm.b.columns);
  const int k = static_cast<int>(gemm.a.columns);
  const bool row_major = gemm.b.column_stride == 1 && gemm.b.row_stride == n;
  const float one = 1;
  const float zero = 0;
  if (m == 0 || n == 0 || k == 0) return;
  check(cublasGemmEx(cublas, row_major ? CUBLAS_OP_N : CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one,
                     gemm.b.data, type, row_major ? n : k, gemm.a.data, type, k, &zero,
                     gemm.out.data, type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace

Rivals cuda_rivals(weft::Communicator& comm, weft::Stream stream) {
  constexpr std::size_t workspace_bytes = 32 << 20;
  const auto workspace = local_memory(comm, workspace_bytes);
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  const std::shared_ptr<cublasContext> cublas(handle, cublasDestroy);
  check(cublasSetStream(handle, stream.as<cudaStream_t>()));
  check(cublasSetWorkspace(handle, workspace.get(), workspace_bytes));
  Rivals rivals{[cublas, workspace](const weft::Gemm& gemm) { run_cublas(cublas.get(), gemm); },
                {}};
  if (comm.size() == 1) return rivals;

  const Nccl nccl = start_nccl(comm);
  for (const bool windows : {false, true}) {
    rivals.collectives[windows ? "nccl_windows" : "nccl"] = [=, &comm](const Traffic& traffic) {
      const auto memory = [&](std::size_t bytes) {
        bytes = std::max<std::size_t>(bytes, 4096);
        return windows ? window_memory(nccl, bytes) : local_memory(comm, bytes);
      };
      const auto send = memory(traffic.send_bytes());
      const auto recv = memory(traffic.recv_bytes());
      return RivalCollective{
          send, recv, [=] {
            check(run_nccl(nccl.get(), traffic, send.get(), recv.get(), stream.as<cudaStream_t>()));
          }};
    };
  }
  return rivals;
}

}  // namespace bench
