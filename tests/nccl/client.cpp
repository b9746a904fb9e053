// A program that finds NCCL only if that has been preloaded. It sums the ranks' numbers on the host
// and ends without destroying its communicator. Usage: nccl-client [fork | die | late]

#include <dlfcn.h>
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include "nccl/api.hpp"

#define PRELOADED(name) preloaded<decltype(name)>("p" #name)

namespace {

using namespace weft::nccl;

template <class Function>
Function* preloaded(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) throw std::runtime_error("there is no NCCL");
  return reinterpret_cast<Function*>(function);
}

void check(Result result) {
  if (result == Result::success) return;
  throw std::runtime_error("result " + std::to_string(static_cast<int>(result)) + ": " +
                           PRELOADED(ncclGetLastError)(nullptr));
}

/// It is destroyed after the library's own exit handler has run.
struct Holder {
  Comm* comm = nullptr;

  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    if (comm != nullptr) std::cout << "destroyed: " << static_cast<int>(destroy(comm)) << '\n';
  }

  decltype(ncclCommDestroy)* destroy = PRELOADED(ncclCommDestroy);
};

void misbehave(const std::string& how) {
  if (how == "die") std::_Exit(EXIT_SUCCESS);
  if (how == "late") std::this_thread::sleep_for(std::chrono::seconds(1));
  if (how == "fork" && fork() == 0) std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe)
  wait(nullptr);
}

void run(const std::string& how) {
  static Holder holder;
  int rank = 0;
  int size = 0;
  int version = 0;
  weft::UniqueId id;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) check(PRELOADED(ncclGetUniqueId)(&id));
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  MPI_Finalize();

  Comm* comm = nullptr;
  check(PRELOADED(ncclGetVersion)(&version));
  check(PRELOADED(ncclCommInitRank)(&comm, size, id, rank));
  if (rank == 1) misbehave(how);
  int sum = 1 << rank;
  check(PRELOADED(ncclAllReduce)(&sum, &sum, 1, DataType::int32, RedOp::sum, comm, nullptr));
  if (rank != 0) return;
  std::cout << "version " << version << ", sum " << sum << '\n';
  holder.comm = comm;
}

}  // namespace

int main(int argc, char** argv) try {
  run(argc > 1 ? argv[1] : "");
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 3;
}
