// The last rank never calls from_mpi, and the others must name it.

#include <chrono>
#include <iostream>
#include <thread>

#include "weft/mpi.hpp"

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 2) std::this_thread::sleep_for(std::chrono::minutes(1));
  weft::from_mpi(MPI_COMM_WORLD, {.timeout = std::chrono::milliseconds(rank == 0 ? 1 : 0)});
} catch (const std::exception& error) {
  std::cerr << std::string(error.what()) + '\n';
  return EXIT_FAILURE;
}
