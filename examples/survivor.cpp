// A job that loses a rank in mid-run, and finishes with right results:
//   weftrun --survive -n 4 survivor
// In each step the ranks share out some rows, and add their sum to a total that all hold.

#include <csignal>
#include <cstdint>
#include <iostream>
#include <map>
#include <utility>
#include <vector>

#include "weft/mpi.hpp"

namespace {

using Vector = std::vector<std::int64_t>;

constexpr int steps = 40;
constexpr int rows = 100;
constexpr int columns = 5000;

std::int64_t value(int step, int row, int column) { return (step + 1L) * row + column; }

Vector all_reduce(Vector data, weft::Op op, weft::Communicator& comm) {
  const auto buffer = comm.allocate_local<std::int64_t>(data.size());
  weft::copy(data.data(), buffer.data(), data.size(), comm);
  weft::all_reduce(buffer.data(), buffer.data(), data.size(), op, comm);
  // Until this has thrown, a failed operation holds up whatever else waits for the device.
  comm.synchronize();
  weft::copy(buffer.data(), data.data(), data.size(), comm);
  comm.synchronize();
  return data;
}

Vector after_step(int step, const Vector& total, weft::Communicator& comm) {
  Vector part = comm.rank() == 0 ? total : Vector(columns);
  for (int row = comm.rank(); row < rows; row += comm.size()) {
    for (int column = 0; column < columns; ++column) part[column] += value(step, row, column);
  }
  return all_reduce(part, weft::Op::sum, comm);
}

bool is_right(const Vector& total) {
  for (int column = 0; column < columns; ++column) {
    const std::int64_t products = (steps * (steps + 1L) / 2) * (rows * (rows - 1L) / 2);
    if (total[column] != products + std::int64_t{steps} * rows * column) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  weft::Communicator comm = weft::from_mpi(MPI_COMM_WORLD);
  MPI_Finalize();
  const bool is_doomed = comm.rank() == 1;

  // A call may fail on one rank and finish on another, so each keeps the total of the step before.
  std::map<int, Vector> totals{{0, Vector(columns)}};
  bool must_roll_back = false;
  for (int step = 0; step < steps;) {
    if (is_doomed && step == steps / 2) std::raise(SIGKILL);
    try {
      if (std::exchange(must_roll_back, false)) {
        step = static_cast<int>(all_reduce({step}, weft::Op::min, comm)[0]);
      }
      totals[step + 1] = after_step(step, totals[step], comm);
      totals.erase(step - 1);
      ++step;
    } catch (const weft::Error& error) {
      if (error.code() != weft::ErrorCode::peer_lost) throw;
      std::cout << "step " + std::to_string(step) + ": " + error.what() + '\n';
      comm = comm.shrink();
      must_roll_back = true;
    }
  }
  const bool right = is_right(totals[steps]);
  if (comm.rank() == 0)
    std::cout << comm.size() << " ranks are left, and the total is "
              << (right ? "right\n" : "wrong\n");
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
