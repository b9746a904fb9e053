// Rank 0 fails in a call and never looks at the error, so Weft must end the process.

#include <chrono>
#include <iostream>
#include <thread>

#include "weft/mpi.hpp"

int main(int argc, char** argv) try {
  using namespace std::chrono_literals;
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD, {.timeout = 500ms});
  if (comm.device().backend == weft::Backend::cpu) {
    std::cout << "skipped: needs a GPU; on the CPU, the call itself throws\n";
  } else {
    if (comm.rank() == 0) weft::barrier(comm);
    std::this_thread::sleep_for(30s);
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
