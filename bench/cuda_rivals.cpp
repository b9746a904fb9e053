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

/// What lets NCCL, from 2.32 on, run several ranks on one GPU, and see Weft's simulated hosts. The
/// user's own settings win.
void prepare_nccl_for_sharing(const weft::Communicator& comm) {
  const std::map<std::string, std::string> settings{
      {"NCCL_MULTI_RANK_GPU_ENABLE", "1"},
      {"NCCL_MAX_CTAS", std::to_string(128 / comm.size())},
      {"NCCL_HOSTID", "host-" + std::to_string(comm.host_of(comm.rank()))},
      {"NCCL_SOCKET_IFNAME", "lo"},
      {"NCCL_IB_DISABLE", "1"},
      {"NCCL_RAS_ENABLE", "0"}};
  for (const auto& [name, value] : settings) {
    setenv(name.c_str(), value.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
  }
}

bool is_on_one_machine() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int likeness = MPI_UNEQUAL;
  MPI_Comm_compare(machine, MPI_COMM_WORLD, &likeness);
  MPI_Comm_free(&machine);
  return likeness != MPI_UNEQUAL;
}

Nccl start_nccl(const weft::Communicator& comm) {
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

void nccl_group(const Work& calls) {
  check(ncclGroupStart());
  calls();
  check(ncclGroupEnd());
}

/// One operation in NCCL's terms.
class NcclCall {
 public:
  NcclCall(const Nccl& nccl, const Traffic& traffic, cudaStream_t stream)
      : nccl_(nccl.get()),
        stream_(stream),
        traffic_(traffic),
        type_(types.at(static_cast<int>(traffic.type))),
        counts_(traffic.counts()),
        offsets_(traffic.offsets()) {
    if (traffic.op != weft::Op::premultiplied_sum) {
      op_ = ops.at(static_cast<int>(traffic.op));
      return;
    }
    std::uint64_t scale = traffic.reduction().scale.bits;
    check(ncclRedOpCreatePreMulSum(&op_, &scale, type_, ncclScalarHostImmediate, nccl_));
    op_owner_ = {nccl_, [nccl, op = op_](void*) { ncclRedOpDestroy(op, nccl.get()); }};
  }

  void operator()(const void* in, void* out) const {
    if (traffic_.collective == Collective::send_recv || traffic_.has(Kind::uneven)) {
      nccl_group([&] { compose(static_cast<const std::byte*>(in), static_cast<std::byte*>(out)); });
    } else {
      check(call(in, out));
    }
  }

 private:
  static constexpr std::array ops{ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
  static constexpr std::array types{ncclInt8,    ncclUint8,   ncclInt32,      ncclUint32,
                                    ncclInt64,   ncclUint64,  ncclFloat16,    ncclBfloat16,
                                    ncclFloat32, ncclFloat64, ncclFloat8e4m3, ncclFloat8e5m2};

  ncclResult_t call(const void* in, void* out) const {
    const std::size_t n = traffic_.count;
    const int root = traffic_.root;
    switch (traffic_.collective) {
      case Collective::all_reduce: return ncclAllReduce(in, out, n, type_, op_, nccl_, stream_);
      case Collective::all_gather: return ncclAllGather(in, out, n, type_, nccl_, stream_);
      case Collective::reduce_scatter:
        return ncclReduceScatter(in, out, n, type_, op_, nccl_, stream_);
      case Collective::all_to_all: return ncclAlltoAll(in, out, n, type_, nccl_, stream_);
      case Collective::broadcast: return ncclBroadcast(in, out, n, type_, root, nccl_, stream_);
      case Collective::reduce: return ncclReduce(in, out, n, type_, op_, root, nccl_, stream_);
      case Collective::gather: return ncclGather(in, out, n, type_, root, nccl_, stream_);
      case Collective::scatter: return ncclScatter(in, out, n, type_, root, nccl_, stream_);
      default: return ncclAllReduce(in, out, 1, ncclInt8, ncclSum, nccl_, stream_);  // A barrier.
    }
  }

  /// What NCCL has no call for, as its users write it.
  void compose(const std::byte* in, std::byte* out) const {
    const auto exchange = [&](std::size_t at, std::size_t count, int to, int from) {
      check(ncclSend(in + at, count, type_, to, nccl_, stream_));
      check(ncclRecv(out + at, count, type_, from, nccl_, stream_));
    };
    if (!traffic_.has(Kind::uneven))
      return exchange(0, traffic_.count, traffic_.next(), traffic_.previous());
    for (int peer = 0; peer < traffic_.ranks; ++peer) {
      const std::size_t at = offsets_[peer] * size_of(traffic_.type);
      traffic_.has(Kind::deals)
          ? exchange(at, counts_[peer], peer, peer)
          : check(ncclBroadcast(in, out + at, counts_[peer], type_, peer, nccl_, stream_));
    }
  }

  ncclComm_t nccl_;
  cudaStream_t stream_;
  Traffic traffic_;
  ncclDataType_t type_;
  ncclRedOp_t op_ = ncclSum;
  std::shared_ptr<void> op_owner_;
  std::vector<std::size_t> counts_, offsets_;
};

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
  // NCCL cannot be kept from mapping its peers on one GPU.
  if (comm.size() == 1 || (hosts_of(comm) == 1 && !is_direct(comm))) return rivals;

  if (is_on_one_machine() && (comm.size() > std::ssize(weft::devices()) || hosts_of(comm) > 1))
    prepare_nccl_for_sharing(comm);
  const Nccl nccl = start_nccl(comm);
  const auto prepare = [=, &comm](const Traffic& traffic) -> Operation {
    const bool fp8 = traffic.type == weft::Type::e4m3 || traffic.type == weft::Type::e5m2;
    if (fp8 && traffic.has(Kind::reduces) && comm.device().architecture < 90) return {};
    return NcclCall(nccl, traffic, stream.as<cudaStream_t>());
  };
  for (const bool windows : {false, true}) {
    if (windows && !is_direct(comm)) break;
    const auto allocate = [=, &comm](std::size_t bytes) {
      bytes = weft::round_up<std::size_t>(bytes + 1, 4096);
      return windows ? window_memory(nccl, bytes) : local_memory(comm, bytes);
    };
    rivals.collectives[windows ? "nccl_windows" : "nccl"] = {allocate, prepare, nccl_group};
  }
  rivals.connectors["nccl"] = [&comm] { return start_nccl(comm); };
  return rivals;
}

}  // namespace bench
