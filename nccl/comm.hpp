#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "nccl/abi.hpp"
#include "nccl/reductions.hpp"
#include "nccl/settings.hpp"
#include "nccl/windows.hpp"
#include "weft/communicator.hpp"

namespace weft::nccl {

/// What a handle stands for. It exists before its communicator is connected, and after that is
/// closed. Any thread may call any member.
class Comm : public std::enable_shared_from_this<Comm> {
 public:
  /// A call that waits for the peers on the host.
  using Job = std::function<void()>;
  enum class Work { finished, abandoned };

  explicit Comm(Settings chosen) : settings(std::move(chosen)) {}

  /// Takes what `make` returns as its communicator, or what it throws as its error.
  void connect(const std::function<Communicator()>& make);
  /// Waits for the work so far. A failure is only printed, since closing must go ahead.
  void finish_work(std::string_view function) const;
  /// Lets go of the communicator. If its work is abandoned, that ends all waits on it.
  void close(Work work);
  /// Ends all waits on it and refuses further operations, but leaves it fit to be split or shrunk.
  void revoke();

  /// These three throw unless it has been connected; the first two also once it is closed, and the
  /// first once it is revoked.
  [[nodiscard]] std::shared_ptr<Communicator> communicator() const;
  [[nodiscard]] std::shared_ptr<Communicator> as_parent() const;
  [[nodiscard]] Team world() const;
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] bool is_revoked() const { return revoked_; }
  /// For ncclCommGetAsyncError. It never waits.
  [[nodiscard]] Result state() const;

  /// Jobs run in order, on a thread of their own: one caller may drive several ranks.
  std::future<void> start(Job job);
  /// Waits for one of its jobs and throws that one's error, unless it is aborted first.
  void await(std::future<void> job);
  /// Keeps an error that no caller was there to get.
  void fail(const Error& error);

  const Settings settings;
  Reductions reductions;
  Windows windows;

 private:
  void run_jobs();
  /// Needs the mutex.
  [[noreturn]] void refuse() const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Communicator> communicator_;
  std::optional<Team> world_;
  std::optional<Work> closed_;
  std::atomic<bool> revoked_ = false;
  std::optional<Error> failure_;
  std::deque<std::packaged_task<void()>> jobs_;  ///< The first is running.
};

}  // namespace weft::nccl
