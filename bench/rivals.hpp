#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "bench/bench.hpp"

namespace bench {

/// Another library's collective, with buffers of the kind that it likes best.
struct RivalCollective {
  std::shared_ptr<void> send;
  std::shared_ptr<void> recv;
  std::function<void()> run;
};

struct Traffic {
  Collective collective;
  weft::Type type;
  std::size_t count;  ///< As in the collective's signature.
  int ranks;

  [[nodiscard]] std::size_t bytes(bool from_each_rank) const {
    return count * weft::size_of(type) * (from_each_rank ? ranks : 1);
  }
  [[nodiscard]] std::size_t send_bytes() const {
    return bytes(collective == Collective::all_to_all);
  }
  [[nodiscard]] std::size_t recv_bytes() const {
    return bytes(collective != Collective::all_reduce);
  }
};

/// The peers that --peer measures; empty without it.
struct Rivals {
  /// The vendor's GEMM into a dense row-major `out`.
  std::function<void(const weft::Gemm&)> gemm;
  std::map<std::string, std::function<RivalCollective(const Traffic&)>> collectives;
};

/// OpenBLAS and MPI.
Rivals cpu_rivals(weft::Communicator& comm);
/// cuBLAS and NCCL.
Rivals cuda_rivals(weft::Communicator& comm, weft::Stream stream);

inline std::shared_ptr<void> local_memory(weft::Communicator& comm, std::size_t bytes) {
  auto buffer = std::make_shared<weft::Buffer<std::byte>>(comm.allocate_local<std::byte>(bytes));
  return {buffer, buffer->data()};
}

}  // namespace bench
