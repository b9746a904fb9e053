// A rank that meets the others through an id in a file, and sums until something fails.
// Usage: far-rank FILE RANK RANKS

#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>
#include <vector>

#include "weft/weft.hpp"

namespace {

weft::UniqueId share_id(const std::string& file, int rank) {
  weft::UniqueId id;
  auto* const bytes = reinterpret_cast<char*>(&id);
  if (rank == 0) {
    id = weft::unique_id();
    std::ofstream(file + ".new").write(bytes, sizeof(id));
    std::filesystem::rename(file + ".new", file);
  }
  while (!std::ifstream(file).read(bytes, sizeof(id))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return id;
}

bool sums_are_right(weft::Communicator& comm, int call) {
  std::vector<int> values(1 + call * 7919 % 300'000);
  const auto value = [&](int rank, std::size_t i) {
    return (rank + 1) * static_cast<int>(i) + call;
  };
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = value(comm.rank(), i);
  weft::all_reduce(values.data(), values.data(), values.size(), weft::Op::sum, comm);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (int rank = 0; rank < comm.size(); ++rank) values[i] -= value(rank, i);
  }
  return values == std::vector<int>(values.size());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const int rank = std::stoi(words.at(2));
  weft::Communicator comm = weft::connect(share_id(words.at(1), rank), rank, std::stoi(words.at(3)),
                                          {.backend = weft::Backend::cpu});
  for (int call = 0; sums_are_right(comm, call); ++call) {
    if (call != 20) continue;
    std::cout << "right, on host " << comm.host_of(rank) << '\n' << std::flush;
  }
  std::cout << "wrong\n";
  return EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return EXIT_FAILURE;
}
