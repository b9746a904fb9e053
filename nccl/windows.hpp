#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <span>

#include "nccl/abi.hpp"
#include "weft/communicator.hpp"

namespace weft::nccl {

struct Window {
  std::span<std::byte> memory;
  Registration registration{};
  bool shared = false;  ///< Whether the registration covers the memory.
};

/// The memory that has been registered with one communicator.
class Windows {
 public:
  /// Local. The memory stays staged until it is shared.
  Window* add(std::span<std::byte> memory);
  /// Collective.
  void share(const Window* window, Communicator& communicator);
  /// Memory that Weft refuses stays staged: NCCL takes any.
  void share_alone(const Window* window, Communicator& communicator);
  void remove(const Window* window);
  /// Makes the memory the program's own again, and keeps the handles valid.
  void unshare_all();

 private:
  void share_by(decltype(&Communicator::register_memory) make, const Window* window,
                Communicator& communicator);

  /// These need the mutex.
  std::list<Window>::iterator locate(const Window* window);
  [[nodiscard]] bool overlaps_shared(std::span<std::byte> memory) const;

  std::mutex mutex_;
  std::list<Window> windows_;
};

}  // namespace weft::nccl
