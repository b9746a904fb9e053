#include <mpi.h>

#include <algorithm>
#include <random>

#include "bench/rivals.hpp"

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

void Result::record(const Context& context, const Times& times) {
  for (const auto& [name, time] : times) {
    (context.rivals.collectives.contains(name) ? peers : parts)[name] = time;
  }
  us = parts.extract("weft").mapped();
}

std::shared_ptr<void> share(weft::Buffer<std::byte> buffer) {
  const auto owner = std::make_shared<weft::Buffer<std::byte>>(std::move(buffer));
  return {owner, owner->data()};
}

std::shared_ptr<void> local_memory(weft::Communicator& comm, std::size_t bytes) {
  return share(comm.allocate_local<std::byte>(bytes));
}

int hosts_of(const weft::Communicator& comm) {
  int last = 0;
  for (int rank = 0; rank < comm.size(); ++rank) last = std::max(last, comm.host_of(rank));
  return last + 1;
}

bool is_direct(const weft::Communicator& comm) {
  return hosts_of(comm) == 1 && comm.path_to((comm.rank() + 1) % comm.size()) == weft::Path::direct;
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

double max_over_ranks(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

}  // namespace bench
