#include <cblas.h>
#include <mpi.h>

#include <array>
#include <climits>
#include <stdexcept>

#include "bench/rivals.hpp"

// OpenBLAS and MPI know no 16-bit floats. The conversions that a user would add are vectorised
// here, so that they do not flatter Weft.
#if defined(__x86_64__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define VECTORISED
#endif

namespace bench {

namespace {

template <class From, class To>
VECTORISED void convert(const From* from, To* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

template <class Half>
VECTORISED void add_halves(const Half* term, Half* sum, int count) {
  for (int i = 0; i < count; ++i)
    sum[i] = Half(static_cast<float>(sum[i]) + static_cast<float>(term[i]));
}

template <class Half>
MPI_Op half_sum() {
  static MPI_Op op = [] {
    MPI_Op made = MPI_OP_NULL;
    // NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
    const auto add = [](void* term, void* sum, int* count, MPI_Datatype*) {
      add_halves(static_cast<const Half*>(term), static_cast<Half*>(sum), *count);
    };
    MPI_Op_create(add, 1, &made);
    return made;
  }();
  return op;
}

void run_mpi(const Traffic& traffic, const void* send, void* recv) {
  const std::array<MPI_Datatype, weft::type_count> types{
      MPI_INT8_T,   MPI_UINT8_T,  MPI_INT32_T,  MPI_UINT32_T, MPI_INT64_T,
      MPI_UINT64_T, MPI_UINT16_T, MPI_UINT16_T, MPI_FLOAT,    MPI_DOUBLE};
  MPI_Datatype type = types.at(static_cast<int>(traffic.type));
  const int count = static_cast<int>(traffic.count);
  MPI_Op sum = MPI_SUM;
  if (traffic.type == weft::Type::bf16) sum = half_sum<weft::bf16>();
  if (traffic.type == weft::Type::fp16) sum = half_sum<weft::fp16>();
  switch (traffic.collective) {
    case Collective::all_reduce: MPI_Allreduce(send, recv, count, type, sum, MPI_COMM_WORLD); break;
    case Collective::all_gather:
      MPI_Allgather(send, count, type, recv, count, type, MPI_COMM_WORLD);
      break;
    case Collective::all_to_all:
      MPI_Alltoall(send, count, type, recv, count, type, MPI_COMM_WORLD);
      break;
    default: MPI_Barrier(MPI_COMM_WORLD);
  }
}

class OpenBlas {
 public:
  void operator()(const weft::Gemm& gemm) {
    gemm.a.type == weft::Type::bf16 ? multiply<weft::bf16>(gemm) : multiply<weft::fp16>(gemm);
  }

 private:
  template <class Half>
  void multiply(const weft::Gemm& gemm) {
    const auto widen = [](const weft::ConstMatrix& matrix, std::vector<float>& wide) {
      wide.resize(matrix.shape().elements());
      convert(static_cast<const Half*>(matrix.data), wide.data(), std::ssize(wide));
    };
    widen(gemm.a, a_);
    widen(gemm.b, b_);
    c_.resize(gemm.out.shape().elements());
    const int m = static_cast<int>(gemm.a.rows);
    const int n = static_cast<int>(gemm.b.columns);
    const int k = static_cast<int>(gemm.a.columns);
    const bool row_major = gemm.b.column_stride == 1 && gemm.b.row_stride == n;
    if (c_.empty() || k == 0) return;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, row_major ? CblasNoTrans : CblasTrans, m, n, k, 1,
                a_.data(), k, b_.data(), row_major ? n : k, 0, c_.data(), n);
    convert(c_.data(), static_cast<Half*>(gemm.out.data), std::ssize(c_));
  }

  std::vector<float> a_, b_, c_;
};

}  // namespace

Rivals cpu_rivals(weft::Communicator& comm) {
  const auto mpi = [&comm](const Traffic& traffic) {
    if (traffic.count > INT_MAX) throw std::invalid_argument("--peer: MPI counts end at 2^31 - 1");
    const auto send = local_memory(comm, traffic.send_bytes());
    const auto recv = local_memory(comm, traffic.recv_bytes());
    return RivalCollective{send, recv, [=] { run_mpi(traffic, send.get(), recv.get()); }};
  };
  return {[blas = std::make_shared<OpenBlas>()](const weft::Gemm& gemm) { (*blas)(gemm); },
          {{"mpi", mpi}}};
}

}  // namespace bench
