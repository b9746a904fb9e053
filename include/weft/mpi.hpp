#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <thread>

#include "weft/weft.hpp"

namespace weft {

namespace detail {

/// Waits for all ranks of `mpi`. MPI cannot say whom a collective lacks, so a rank whose time is up
/// calls the roll, with empty messages under the highest tag, and all that wait answer likewise.
inline void await_arrivals(MPI_Comm mpi, int size, std::chrono::milliseconds timeout) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  int* tag = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&tag), &found);
  const auto has_called = [&](int rank) {
    MPI_Status status;
    int bytes = -1;
    MPI_Iprobe(rank, *tag, mpi, &found, &status);
    if (found != 0) MPI_Get_count(&status, MPI_BYTE, &bytes);
    return bytes == 0;
  };

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(mpi, &request);
  for (const auto start = Clock::now();;) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return;
    const auto waited = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start);
    if (waited < 100ms) continue;
    // Processes do not start together, however short the timeout.
    if ((timeout > 0ms && waited >= timeout + 2s) || has_called(MPI_ANY_SOURCE)) break;
    std::this_thread::sleep_for(1ms);
  }
  for (int rank = 0; rank < size; ++rank) {
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, *tag, mpi, &request);
    MPI_Request_free(&request);
  }
  std::string late;
  for (const auto end = Clock::now() + 1s; Clock::now() < end; std::this_thread::sleep_for(1ms)) {
    late.clear();
    for (int rank = 0; rank < size; ++rank) {
      if (!has_called(rank)) late += (late.empty() ? "rank " : " and rank ") + std::to_string(rank);
    }
  }
  throw Error(ErrorCode::timeout, "from_mpi: " + (late.empty() ? "a rank" : late) +
                                      " did not arrive; WEFT_TIMEOUT sets the limit");
}

}  // namespace detail

/// Makes a communicator of the ranks of `mpi`, numbered alike. Collective. MPI is used only inside
/// this call and on this thread, so any thread level will do.
inline Communicator from_mpi(MPI_Comm mpi, const Options& options = {}) {
  const auto require = [](bool holds, ErrorCode code, const char* message) {
    if (!holds) throw Error(code, message);
  };
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  require(started != 0 && finished == 0, ErrorCode::invalid_argument,
          "from_mpi: call it between MPI_Init and MPI_Finalize");
  require(mpi != MPI_COMM_NULL, ErrorCode::invalid_argument, "from_mpi: mpi is MPI_COMM_NULL");
  int joins_two_groups = 0;
  MPI_Comm_test_inter(mpi, &joins_two_groups);
  require(joins_two_groups == 0, ErrorCode::invalid_argument,
          "from_mpi: mpi is an intercommunicator; pass the result of MPI_Intercomm_merge");

  int rank = 0;
  int size = 0;
  MPI_Comm_rank(mpi, &rank);
  MPI_Comm_size(mpi, &size);
  detail::await_arrivals(mpi, size, detail::timeout_to_meet(options));
  const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
    const int count = static_cast<int>(bytes);
    require(MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, mpi) == MPI_SUCCESS,
            ErrorCode::system, "from_mpi: MPI_Allgather failed");
  };
  return connect(all_gather, rank, size, options);
}

}  // namespace weft
