#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "bench/bench.hpp"

namespace bench {

struct Buffers {
  std::shared_ptr<void> send;
  std::shared_ptr<void> recv;
};

/// Another library's collectives.
struct Rival {
  /// Memory of the kind that it likes best. Collective.
  std::function<std::shared_ptr<void>(std::size_t bytes)> allocate;
  /// Empty if the library lacks the type or the reduction.
  std::function<Operation(const Traffic&)> prepare;
  /// Null if it has no groups.
  void (*group)(const Work& calls) = nullptr;
  /// For all plain cases, as registering memory is slow.
  Buffers buffers{};
};

/// The peers that --peer measures; empty without it.
struct Rivals {
  /// The vendor's GEMM into a dense row-major `out`.
  std::function<void(const weft::Gemm&)> gemm;
  std::map<std::string, Rival> collectives{};
  /// Each makes a communicator.
  std::map<std::string, std::function<std::shared_ptr<void>()>> connectors{};
};

/// OpenBLAS and MPI.
Rivals cpu_rivals(weft::Communicator& comm);
/// cuBLAS and NCCL.
Rivals cuda_rivals(weft::Communicator& comm, weft::Stream stream);

}  // namespace bench
