#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "src/network.hpp"
#include "weft/options.hpp"

namespace weft {

/// Some bytes on their way to or from a peer. In each lane, a pair's nth send meets its nth
/// receive, and they must agree on the length and the signature; but a put may be shorter.
struct Transfer {
  enum Lane : std::uint8_t { collective, message, mesh, put, farewell };

  Lane lane;
  bool sends;
  int peer;
  std::uint32_t signature;
  std::byte* data;
  Index bytes;
  std::uint32_t call = signature;  ///< What a fault names.
  bool done = false;               ///< Stays false after a fault.
};

/// A network library, as one thread sees it. Connections are made when they are first needed.
class Fabric {
 public:
  using Address = std::vector<std::byte>;

  virtual ~Fabric() = default;

  [[nodiscard]] virtual Address address() const = 0;
  /// By rank.
  virtual void learn(std::vector<Address> addresses) = 0;
  /// Collectives and messages use this memory, and the other lanes the host's.
  virtual void enrol(const Network::Wire& wire) = 0;

  /// The transfer must stay where it is until it is done, or this is destroyed.
  virtual void start(Transfer& transfer) = 0;
  /// Says whether anything happened.
  virtual bool progress() = 0;
  /// Returns early if there is something to do, or `bell` is readable.
  virtual void sleep(std::chrono::microseconds longest, int bell) = 0;

  /// Tells the peers that this rank leaves, and waits a little for them to have all that it has
  /// sent.
  virtual void say_farewell(Parting why) = 0;

  /// Of the peers that have said farewell, by rank.
  [[nodiscard]] virtual const std::map<int, Parting>& partings() const = 0;
  /// The first.
  [[nodiscard]] virtual std::optional<Network::Fault> fault() const = 0;
  [[nodiscard]] virtual std::vector<int> late_ranks() const = 0;
  [[nodiscard]] virtual std::string link_to(int rank) = 0;
};

/// One is named as in "mlx5_0:1".
inline bool has_rdma_port(const std::string& cards) { return cards.find(':') != std::string::npos; }

/// `cards` lists the interfaces to use, or is empty for all. Throws in a build without one.
std::unique_ptr<Fabric> open_fabric(int rank, const std::string& cards, Backend backend,
                                    bool with_gpu_memory, Ledger& ledger);

/// Whether the first card reads and writes the GPU's memory itself.
bool reaches_gpu_memory(const std::string& cards, Backend backend);

}  // namespace weft
