#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bench/soak_trial.hpp"

namespace bench {

/// Random operations on a communicator and on parts of it, with every result checked. They come in
/// bursts, within which no rank waits for its device. All ranks pass the same arguments. It needs
/// no MPI, so the tests run it too, on threads and on ranks that are killed.
class Soak {
 public:
  /// One operation in a few hundred has up to `largest` bytes. Collective.
  Soak(weft::Communicator& comm, std::uint64_t seed, std::size_t largest);

  /// Runs so many more operations. Returns this rank's wrong elements, and says where they were.
  std::int64_t run(std::int64_t operations);

 private:
  /// A communicator, with memory of each kind for a burst.
  struct Ground {
    weft::Communicator* comm;
    weft::Buffer<std::byte> heap{}, ordinary{}, registered{};
    weft::Registration registration{};
  };

  [[nodiscard]] Ground make_ground(weft::Communicator& comm) const;
  void rearrange(Dice& shared);
  std::int64_t run_burst(Ground& ground, int operations, Dice& shared);

  std::uint64_t seed_;
  std::size_t largest_;
  std::int64_t bursts_ = 0;
  std::array<weft::OwnedStream, 2> streams_;
  std::vector<std::byte> window_;
  std::shared_ptr<void> pinned_;
  Ground whole_;
  std::optional<weft::Communicator> child_;
  std::optional<Ground> part_;
};

/// `weft-bench soak`; returns the exit status.
int run_soak(int argc, char** argv, bool print);

}  // namespace bench
