#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "src/ledger.hpp"
#include "weft/device/desk.hpp"
#include "weft/device/put_ring.hpp"
#include "weft/error.hpp"

namespace weft {

/// Why a rank has left. Its peers pass it on, so that all can name the rank at the root of it.
struct Parting {
  std::int16_t culprit = -1;  ///< Negative if no other rank is to blame.
  bool disagreed = false;     ///< With the culprit's call.
};

/// A rank's way to other hosts: proxy threads that carry out its kernels' orders. A transport
/// implements it. Any thread may call these.
class Network {
 public:
  /// What ended a proxy's work.
  struct Fault {
    ErrorCode code;  ///< peer_lost, mismatch or system.
    int peer;
    std::uint32_t signature;  ///< Of the call; zero if it was the mesh's own.
    std::string reason{};     ///< Only of a system error.
  };

  /// The memory from which and into which data travels.
  struct Wire {
    std::shared_ptr<std::byte> memory;
    Index bytes = 0;
  };

  virtual ~Network() = default;

  /// All ranks get the same answers: how many proxies each has,
  [[nodiscard]] virtual int proxies() const = 0;
  /// and whether the wire had better lie in the GPU's memory.
  [[nodiscard]] virtual bool reaches_gpu() const = 0;
  /// Comes before any order. There is a zeroed desk for each proxy.
  virtual void attend(const std::shared_ptr<device::Desk>& desks, const Wire& wire) = 0;

  /// The first proxy then forwards what users' kernels put to these ranks. A kernel's start counts
  /// as one order.
  virtual void forward_puts(std::shared_ptr<device::PutDesk> desk,
                            const std::vector<int>& ranks) = 0;

  /// A kernel cannot wake a thread, so a proxy keeps looking until so many more orders have come;
  virtual void expect(int proxy, int orders) = 0;
  /// or for ever, because a graph's launch is not announced.
  virtual void expect_replays(int proxy) = 0;

  [[nodiscard]] virtual std::optional<Fault> fault() const = 0;
  /// The ranks for which transfers have been waiting.
  [[nodiscard]] virtual std::vector<int> late_ranks() const = 0;
  [[nodiscard]] virtual const Ledger& ledger() const = 0;
  /// As in "tcp/eth0".
  [[nodiscard]] virtual std::string link_to(int rank) = 0;
};

}  // namespace weft
