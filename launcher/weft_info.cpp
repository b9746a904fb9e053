// Prints the devices of a job's ranks, and the route between each pair.

#include <CLI/CLI.hpp>

#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "weft/mpi.hpp"

namespace {

std::string describe_device(const weft::Communicator& comm) {
  const weft::DeviceInfo& device = comm.device();
  std::array<char, MPI_MAX_PROCESSOR_NAME> machine{};
  int length = 0;
  MPI_Get_processor_name(machine.data(), &length);
  std::ostringstream line;
  line << "rank " << comm.rank() << ": host " << comm.host_of(comm.rank()) << " (" << machine.data()
       << "), " << to_string(device.backend) << " device " << device.index << " (" << device.name;
  if (!device.pci_address.empty()) line << ", " << device.pci_address;
  line << ", " << std::fixed << std::setprecision(1)
       << static_cast<double>(device.memory_bytes) / (1 << 30) << " GiB), " << comm.teams()
       << " of " << device.multiprocessors
       << (device.backend == weft::Backend::cpu ? " threads\n" : " multiprocessors\n");
  return line.str();
}

/// A line for each run of ranks with the same route.
std::string describe_routes(const weft::Communicator& comm) {
  std::vector<std::string> routes;
  for (int peer = 0; peer < comm.size(); ++peer) {
    const std::string link = comm.link_to(peer);
    routes.push_back(std::string(to_string(comm.path_to(peer))) +
                     (link.empty() ? "" : ", " + link));
  }
  routes[comm.rank()].clear();
  std::ostringstream lines;
  for (int first = 0, end = 0; first < comm.size(); first = end) {
    while (end < comm.size() && routes[end] == routes[first]) ++end;
    if (routes[first].empty()) continue;
    lines << "rank " << comm.rank() << " to " << first;
    if (end - first > 1) lines << '-' << end - 1;
    lines << ": " << routes[first] << '\n';
  }
  return lines.str();
}

void print_in_rank_order(std::string text, const weft::Communicator& comm) {
  if (comm.rank() != 0) {
    MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    return;
  }
  std::cout << text;
  for (int rank = 1; rank < comm.size(); ++rank) {
    MPI_Status status{};
    int length = 0;
    MPI_Probe(rank, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_CHAR, &length);
    text.resize(length);
    MPI_Recv(text.data(), length, MPI_CHAR, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::cout << text;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app(
      "Prints each rank's device, and its route to every other. Start it as you would a job.",
      "weft-info");
  CLI11_PARSE(app, argc, argv);
  MPI_Init(&argc, &argv);
  {
    const weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
    print_in_rank_order(describe_device(comm), comm);
    print_in_rank_order(describe_routes(comm), comm);
    MPI_Barrier(MPI_COMM_WORLD);  // A rank that had left could not be asked for its link.
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "weft-info: " << error.what() << '\n';
  return EXIT_FAILURE;
}
