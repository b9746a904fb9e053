#include <mpi.h>

#include <random>

#include "bench/bench.hpp"

namespace bench {

weft::Buffer<std::byte> Context::allocate(std::size_t bytes) const {
  return config.heap ? comm.allocate<std::byte>(bytes) : comm.allocate_local<std::byte>(bytes);
}

void Context::upload(const void* from, void* to, std::size_t bytes) const {
  weft::copy_bytes(from, to, bytes, comm, stream);
  comm.synchronize(stream);
}

std::vector<std::byte> Context::download(const void* from, std::size_t bytes) const {
  std::vector<std::byte> host(bytes);
  comm.synchronize(stream);
  upload(from, host.data(), bytes);
  return host;
}

void Context::run_collective(const void* send, void* recv, std::size_t count) const {
  switch (config.collective) {
    case Collective::none: return;
    case Collective::barrier: return weft::barrier(comm, stream);
    case Collective::all_reduce:
      return weft::all_reduce(send, recv, count, config.type, weft::Op::sum, comm, stream);
    case Collective::all_gather:
      return weft::all_gather(send, recv, count, config.type, comm, stream);
    case Collective::all_to_all:
      return weft::all_to_all(send, recv, count, config.type, comm, stream);
  }
}

std::uint64_t fresh_seed() {
  std::uint64_t seed = std::random_device()();
  MPI_Bcast(&seed, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  return seed;
}

std::int64_t sum_over_ranks(std::int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

}  // namespace bench
