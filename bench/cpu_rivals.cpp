#include <cblas.h>
#include <mpi.h>

#include <array>
#include <climits>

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

/// MPI_OP_NULL if MPI has none.
MPI_Op mpi_op(const Traffic& traffic) {
  using enum weft::Type;
  if (traffic.type == e4m3 || traffic.type == e5m2) return MPI_OP_NULL;
  if (traffic.type == bf16 || traffic.type == fp16) {
    if (traffic.op != weft::Op::sum) return MPI_OP_NULL;
    return traffic.type == bf16 ? half_sum<weft::bf16>() : half_sum<weft::fp16>();
  }
  const std::array<MPI_Op, weft::op_count> ops{MPI_SUM, MPI_PROD,    MPI_MIN,
                                               MPI_MAX, MPI_OP_NULL, MPI_OP_NULL};
  return ops.at(static_cast<int>(traffic.op));
}

std::vector<int> narrowed(const std::vector<std::size_t>& wide) {
  return {wide.begin(), wide.end()};
}

Operation prepare_mpi(const Traffic& t) {
  const std::array<MPI_Datatype, weft::type_count> types{
      MPI_INT8_T,   MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T,
      MPI_UINT16_T, MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,   MPI_UINT8_T, MPI_UINT8_T};
  MPI_Datatype type = types.at(static_cast<int>(t.type));
  MPI_Op op = mpi_op(t);
  if (t.has(Kind::reduces) && op == MPI_OP_NULL) return {};
  if (t.count * (t.has(Kind::uneven) ? t.ranks : 1) > INT_MAX) return {};
  const int n = static_cast<int>(t.count);
  return [=, counts = narrowed(t.counts()), offsets = narrowed(t.offsets())](const void* in,
                                                                             void* out) {
    MPI_Comm all = MPI_COMM_WORLD;
    switch (t.collective) {
      case Collective::all_reduce: return MPI_Allreduce(in, out, n, type, op, all);
      case Collective::all_gather: return MPI_Allgather(in, n, type, out, n, type, all);
      case Collective::reduce_scatter: return MPI_Reduce_scatter_block(in, out, n, type, op, all);
      case Collective::all_to_all: return MPI_Alltoall(in, n, type, out, n, type, all);
      case Collective::broadcast:  // MPI's is in place, which spares the root a copy.
        return MPI_Bcast(t.rank == t.root ? const_cast<void*>(in) : out, n, type, t.root, all);
      case Collective::reduce: return MPI_Reduce(in, out, n, type, op, t.root, all);
      case Collective::gather: return MPI_Gather(in, n, type, out, n, type, t.root, all);
      case Collective::scatter: return MPI_Scatter(in, n, type, out, n, type, t.root, all);
      case Collective::send_recv:
        return MPI_Sendrecv(in, n, type, t.next(), 0, out, n, type, t.previous(), 0, all,
                            MPI_STATUS_IGNORE);
      case Collective::all_to_all_v:
        return MPI_Alltoallv(in, counts.data(), offsets.data(), type, out, counts.data(),
                             offsets.data(), type, all);
      case Collective::all_gather_v:
        return MPI_Allgatherv(in, counts[t.rank], type, out, counts.data(), offsets.data(), type,
                              all);
      default: return MPI_Barrier(all);
    }
  };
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
  const Rival mpi{[&comm](std::size_t bytes) { return local_memory(comm, bytes); }, prepare_mpi};
  return {[blas = std::make_shared<OpenBlas>()](const weft::Gemm& gemm) { (*blas)(gemm); },
          {{"mpi", mpi}}};
}

}  // namespace bench
