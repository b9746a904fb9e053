#include "nccl/handles.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "nccl/disposal.hpp"
#include "nccl/errors.hpp"
#include "nccl/immortal.hpp"

namespace weft::nccl {

namespace {

/// For the last operations to finish, and again for the device to be left.
constexpr std::chrono::seconds patience_at_exit(2);

struct Handles {
  std::mutex mutex;
  std::map<const Comm*, std::shared_ptr<Comm>> live;
  pid_t owner = getpid();
};

std::vector<std::shared_ptr<Comm>> open_comms() {
  auto& handles = immortal<Handles>();
  const std::scoped_lock lock(handles.mutex);
  std::vector<std::shared_ptr<Comm>> open;
  for (const auto& [handle, comm] : handles.live) {
    if (comm->is_open()) open.push_back(comm);
  }
  return open;
}

/// The handles stay valid: the program's own exit handlers and threads may still use them.
void close_all() {
  // A forked child shares its parent's sockets, and must not hang them up.
  if (getpid() != immortal<Handles>().owner) return;
  guarded("exit", [] {
    const auto deadline = std::chrono::steady_clock::now() + patience_at_exit;
    const auto comms = open_comms();
    std::vector<std::future<void>> flushes;
    flushes.reserve(comms.size());
    for (const auto& comm : comms) {
      flushes.push_back(comm->start([comm] { comm->finish_work("exit"); }));
    }
    for (const auto& flush : flushes) flush.wait_until(deadline);
    for (const auto& comm : comms) comm->close(Comm::Work::abandoned);
    await_disposals(patience_at_exit);
  });
}

}  // namespace

std::shared_ptr<Comm> create(const Settings& settings) {
  auto comm = std::make_shared<Comm>(settings);
  auto& handles = immortal<Handles>();
  const std::scoped_lock lock(handles.mutex);
  handles.live.emplace(comm.get(), comm);
  return comm;
}

std::shared_ptr<Comm> find(const Comm* handle) {
  require(handle != nullptr, "comm is null");
  auto& handles = immortal<Handles>();
  const std::scoped_lock lock(handles.mutex);
  const auto found = handles.live.find(handle);
  require(found != handles.live.end(), "comm has been destroyed, or is another library's");
  return found->second;
}

void retire(Comm& comm, Comm::Work work) {
  comm.close(work);
  auto& handles = immortal<Handles>();
  const std::scoped_lock lock(handles.mutex);
  handles.live.erase(&comm);
}

void close_all_at_exit() {
  static std::once_flag once;
  std::call_once(once, [] { std::atexit(close_all); });
}

}  // namespace weft::nccl
