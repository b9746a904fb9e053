#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "bench/gpu.hpp"
#include "bench/rivals.hpp"
#include "weft/mpi.hpp"

namespace bench {

namespace {

int ranks_on_this_device(const weft::Communicator& comm) {
  const std::uint64_t mine = std::hash<std::string>{}(comm.device().uuid);
  std::vector<std::uint64_t> all(comm.size());
  MPI_Allgather(&mine, 1, MPI_UINT64_T, all.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
  return static_cast<int>(std::ranges::count(all, mine));
}

/// While no rank is allocating or releasing.
std::int64_t settled_free_bytes(const weft::Communicator& comm) {
  MPI_Barrier(MPI_COMM_WORLD);
  const std::int64_t bytes = free_gpu_bytes(comm);
  MPI_Barrier(MPI_COMM_WORLD);
  return bytes;
}

}  // namespace

double time_once(const Work& work) {
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto stop = std::chrono::steady_clock::now();
  return max_over_ranks(std::chrono::duration<double, std::micro>(stop - start).count());
}

Result run_connect_case(const Context& context, double first_us) {
  auto connectors = context.rivals.connectors;
  connectors["weft"] = [] {
    return std::make_shared<weft::Communicator>(weft::from_mpi(MPI_COMM_WORLD));
  };
  const int sharers = ranks_on_this_device(context.comm);
  Result result;
  Times times{{"first", first_us}};
  for (const auto& [name, connect] : connectors) {
    std::array<double, 3> samples{};
    for (double& us : samples) {
      const std::int64_t before = settled_free_bytes(context.comm);
      std::shared_ptr<void> made;
      us = time_once([&made, &make = connect] { made = make(); });
      const std::int64_t taken = before - settled_free_bytes(context.comm);
      if (on_gpu(context.comm)) result.device_bytes[name] = taken / sharers;
    }
    std::ranges::sort(samples);
    times[name] = samples[samples.size() / 2];
  }
  result.record(context, times);
  return result;
}

}  // namespace bench
