#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <thread>

#include "weft/stream.hpp"

namespace weft {

/// Where a collective is launched.
struct Queue {
  int device = 0;
  Stream stream{};
  std::thread::id thread{};     ///< Set if the handle means another stream in each thread.
  std::uint64_t capture = 0;    ///< Zero outside a capture.
  bool is_default = false;      ///< The legacy default stream.
  bool follows_default = true;  ///< It takes turns with that one.

  /// Whether a kernel on one cannot start before a kernel on the other has ended.
  [[nodiscard]] bool takes_turns_with(const Queue& other) const;
};

/// A GPU rank that shares its process with other ranks. Its kernel may be spinning for one that
/// another has yet to launch, so nobody in the process may wait for a whole device meanwhile,
/// which freeing memory does. All methods may be called from any thread.
class Sibling {
 public:
  /// `finished` tells, without waiting, whether all that the rank has launched has ended.
  Sibling(std::uint64_t communicator, int rank, std::function<bool()> finished);
  Sibling(const Sibling&) = delete;
  Sibling& operator=(const Sibling&) = delete;
  ~Sibling();

  /// Launching is allowed unless this returns a rank of the communicator that occupies the queue.
  [[nodiscard]] std::optional<int> begin_launch(const Queue& queue);
  void end_launch();

  /// Whether the process has any.
  static bool any();
  /// Runs `release`, now or in a later call, when no sibling's kernel can be spinning.
  static void release_when_quiet(std::function<void()> release);
  /// Runs the releases that have been put off, if it is quiet now.
  static void catch_up();

 private:
  [[nodiscard]] bool busy() const { return launching_ || !finished_(); }

  std::uint64_t communicator_;
  int rank_;
  std::function<bool()> finished_;
  std::optional<Queue> queue_;
  bool launching_ = false;
  bool in_a_graph_ = false;  ///< Then it may be running at any time, unseen.
};

}  // namespace weft
