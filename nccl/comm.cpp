#include "nccl/comm.hpp"

#include <thread>
#include <utility>

#include "nccl/disposal.hpp"
#include "nccl/errors.hpp"
#include "nccl/runtime.hpp"

namespace weft::nccl {

void Comm::connect(const std::function<Communicator()>& make) {
  std::shared_ptr<Communicator> made;
  const auto failure = failure_of([&] { made = std::make_shared<Communicator>(make()); });
  if (failure) {
    fail(*failure);
    throw Error(*failure);
  }
  made->never_exit();
  const std::scoped_lock lock(mutex_);
  if (closed_) return dispose(std::move(made));
  world_ = {made->size(), made->rank(), 1};
  communicator_ = std::move(made);
}

void Comm::finish_work(std::string_view function) const {
  if (!revoked_) guarded(function, [&] { communicator()->flush(); });
}

void Comm::close(Work work) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Communicator> open = std::exchange(communicator_, nullptr);
  closed_ = work;
  changed_.notify_all();
  lock.unlock();
  if (!open) return;
  if (work == Work::abandoned) open->abort();
  windows.unshare_all();
  dispose(std::move(open));
}

void Comm::revoke() {
  if (!is_open()) return close(Work::abandoned);
  revoked_ = true;
  as_parent()->abort();
  windows.unshare_all();
}

std::shared_ptr<Communicator> Comm::communicator() const {
  const std::scoped_lock lock(mutex_);
  if (!communicator_ || revoked_) refuse();
  return communicator_;
}

std::shared_ptr<Communicator> Comm::as_parent() const {
  const std::scoped_lock lock(mutex_);
  if (!communicator_) refuse();
  return communicator_;
}

Team Comm::world() const {
  const std::scoped_lock lock(mutex_);
  if (!world_) refuse();
  return *world_;
}

bool Comm::is_open() const {
  const std::scoped_lock lock(mutex_);
  return communicator_ != nullptr;
}

Result Comm::state() const {
  const std::scoped_lock lock(mutex_);
  if (closed_) return Result::success;
  if (failure_) return remember(*failure_);
  if (!communicator_) return Result::in_progress;
  if (const std::optional<Error> error = communicator_->error(); error && !revoked_)
    return remember(*error);
  return settings.blocking || jobs_.empty() ? Result::success : Result::in_progress;
}

std::future<void> Comm::start(Job job) {
  const std::scoped_lock lock(mutex_);
  if (jobs_.empty()) std::thread(&Comm::run_jobs, shared_from_this()).detach();
  return jobs_.emplace_back(std::move(job)).get_future();
}

void Comm::await(std::future<void> job) {
  const auto done = [&] {
    return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return done() || closed_ == Work::abandoned; });
  if (!done()) refuse();
  lock.unlock();
  job.get();
}

void Comm::fail(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = error;
}

void Comm::run_jobs() {
  if (settings.options.device) work_on_gpu(*settings.options.device);
  std::unique_lock lock(mutex_);
  for (; !jobs_.empty(); jobs_.pop_front()) {
    std::packaged_task<void()> job = std::move(jobs_.front());
    lock.unlock();
    job();
    lock.lock();
    changed_.notify_all();
  }
}

void Comm::refuse() const {
  if (closed_ || revoked_)
    throw Error(ErrorCode::aborted, "comm has been aborted, revoked or destroyed");
  if (failure_) throw Error(*failure_);
  throw Error(ErrorCode::unsupported,
              "comm is not ready: end its group, and wait until ncclCommGetAsyncError no longer "
              "says ncclInProgress");
}

}  // namespace weft::nccl
