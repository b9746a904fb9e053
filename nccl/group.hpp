#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "nccl/comm.hpp"

// NCCL's groups are Weft's, and also hold calls that wait for the peers on the host. Outside a
// group, each of these acts at once.

namespace weft::nccl {

struct Task {
  std::shared_ptr<Comm> comm;
  Comm::Job job;
  std::function<void()> undo{};  ///< Run by the caller, if it has waited and the job has failed.
  bool waits = comm->settings.blocking;
};

/// Runs the tasks side by side. In progress if the caller does not wait for one of them.
Result perform_all(std::vector<Task> tasks);
Result perform(Task task);

/// Gives the communicators that have been closed this long to leave their devices.
void linger(std::chrono::milliseconds patience);

/// The body of a function that puts work on a stream. If it fails, so does its group.
Result enqueue(std::string_view function, const Comm* handle,
               const std::function<void(Comm&, Communicator&)>& call);

}  // namespace weft::nccl
