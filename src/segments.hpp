#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "src/device.hpp"
#include "src/loan.hpp"
#include "src/log.hpp"
#include "src/mesh.hpp"
#include "weft/device/peers.hpp"

namespace weft {

/// What a step in opening registered memory returns; or nothing, if the system refuses it.
template <class Step>
auto or_staged(const Step& step) -> decltype(step()) {
  try {
    return step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    log(LogLevel::info, "registered memory is staged: ", error.what());
    return {};
  }
}

/// The pieces of device memory that every rank has one of and maps its neighbours' of, and the
/// table through which kernels find them. Adding and removing are collective.
class Segments {
 public:
  static constexpr Index max_segments = 1024;
  /// The numbers from max_segments on are the Showcase's.
  static constexpr Index table_rows = 2 * max_segments;

  /// How a peer gets at one rank's copy.
  struct Offer {
    bool made = false;
    bool has_file = false;
    int device = 0;
    std::size_t bytes = 0;
    IpcHandle handle{};
    Loan::Ticket ticket;
  };

  /// Gives this rank's copy of a segment, which may be empty; or nothing if it cannot.
  using Source = std::function<std::optional<SharedMemory>()>;

  Segments(Device& device, Mesh& mesh);

  /// For devices that cannot map each other. From now on an open segment is pinned host memory, and
  /// any other is its rank's alone.
  void go_through_host() { through_host_ = true; }
  [[nodiscard]] bool through_host() const { return through_host_; }

  /// These return the lowest unused number. The memory is zeroed.
  Index add(std::size_t bytes);
  Index add_open(std::size_t bytes);
  /// Makes a segment of memory that exists. Nothing if some rank cannot give or map its part, or if
  /// that would leave the heap too few numbers.
  std::optional<Index> adopt(const Source& source);
  /// Lets go of one rank's copy. It is local.
  void unmap(Index number, int rank);
  /// No rank may have work in flight that uses them.
  void remove(std::span<const Index> numbers);

  /// Null if this rank does not map that copy.
  [[nodiscard]] std::byte* translate(device::HeapAddress address, int rank) const;
  /// Keeps this rank's copy of a segment alive.
  [[nodiscard]] std::shared_ptr<void> owner(Index number) const;
  /// In device memory; see device::Peers.
  [[nodiscard]] std::byte* const* table() const;

  /// Any thread may call these two. The first returns null if the memory cannot be mapped.
  std::shared_ptr<std::byte> open(const Offer& offer, const Descriptor& file);
  /// Enters the copies of the neighbours from `place` on in the table.
  void publish(Index number, int place, std::span<std::byte* const> copies);

 private:
  using Copies = std::vector<std::shared_ptr<std::byte>>;  ///< By rank.

  [[nodiscard]] Index unused_number() const;
  Index add_from(const Source& source);
  /// False if that fails on some rank. With `refused`, all ranks throw instead, unless a peer only
  /// could not map the memory at its address; it is then kept there.
  bool insert(Index number, const Source& source, Copies* refused);

  Device& device_;
  Mesh& mesh_;
  bool through_host_ = false;
  Memory table_;
  std::map<Index, Copies> mappings_;
};

}  // namespace weft
