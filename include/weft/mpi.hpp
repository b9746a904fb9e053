#pragma once

#include <mpi.h>

#include <cstddef>

#include "weft/weft.hpp"

namespace weft {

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
  const auto all_gather = [&](const void* mine, void* all, std::size_t bytes) {
    const int count = static_cast<int>(bytes);
    require(MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, mpi) == MPI_SUCCESS,
            ErrorCode::system, "from_mpi: MPI_Allgather failed");
  };
  return connect(all_gather, rank, size, options);
}

}  // namespace weft
