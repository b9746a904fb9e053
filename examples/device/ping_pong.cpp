// The first rank and the last pass a message to and fro within one kernel, on one host or two.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>
#include <vector>

#include "weft/device.hpp"
#include "weft/mpi.hpp"

using namespace weft::device;

namespace {

constexpr int length = 256;
constexpr int rounds = 1000;

struct PingPong {
  Symmetric<int> message;
  Symmetric<Signal> arrivals;
  Signal earlier;  // Arrivals before this launch.

  WEFT_DEVICE void operator()(const FarBlock& block) const {
    const int last = block.ranks() - 1;
    const bool serves = block.rank() == 0;
    if (!serves && block.rank() != last) return;
    const int other = serves ? last : 0;
    for (Signal round = earlier + 1; round <= earlier + rounds; ++round) {
      if (!serves && !wait(block, arrivals, round, other)) return;
      share_out(block, length, [&](int i) { ++message[i]; });
      put(block, message, message, length, other, {arrivals, round});
      if (serves && !wait(block, arrivals, round, other)) return;
    }
  }
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  if (comm.size() < 2) {
    std::cerr << "ping_pong needs two ranks or more\n";
    MPI_Abort(MPI_COMM_WORLD, 2);
  }

  const auto message = comm.allocate<int>(length);
  const auto arrivals = comm.allocate<Signal>(1);
  std::vector<int> numbers(length);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Signal none = 0;
  weft::copy(numbers.data(), message.data(), length, comm);
  weft::copy(&none, arrivals.data(), 1, comm);

  // The first launch loads the kernel and makes connections; the second is timed.
  std::chrono::duration<double, std::micro> time{};
  for (const Signal earlier : {0, rounds}) {
    const auto start = std::chrono::steady_clock::now();
    launch(PingPong{symmetric(message, comm), symmetric(arrivals, comm), earlier}, comm, {}, 1);
    comm.synchronize();
    time = std::chrono::steady_clock::now() - start;
  }

  weft::copy(message.data(), numbers.data(), length, comm);
  comm.synchronize();
  int expected = 4 * rounds;
  const bool right = comm.rank() != 0 || std::all_of(numbers.begin(), numbers.end(),
                                                     [&](int got) { return got == expected++; });
  if (comm.rank() == 0) {
    std::cout << "a round trip takes " << time.count() / rounds << " us, and the message is "
              << (right ? "right" : "wrong") << '\n';
  }
  MPI_Finalize();
  return right ? 0 : 1;
}
