#include "nccl/group.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "nccl/api.hpp"
#include "nccl/disposal.hpp"
#include "nccl/errors.hpp"
#include "nccl/handles.hpp"
#include "weft/group.hpp"

namespace weft::nccl {

namespace {

struct Group {
  int depth = 0;
  std::optional<Error> failure;
  /// They must live until the launch. Weft's own group starts with the first of them.
  std::vector<std::shared_ptr<Communicator>> used;
  std::vector<Task> tasks;
  std::chrono::milliseconds patience{0};
};

/// A plain pointer, since exit handlers destroy communicators after the thread's objects are gone.
thread_local Group* open_group = nullptr;

std::future<void> start(const Task& task) {
  if (task.waits) return task.comm->start(task.job);
  return task.comm->start([comm = task.comm, job = task.job] {
    const std::optional<Error> failure = failure_of(job);
    if (!failure || failure->code() == ErrorCode::aborted) return;
    print(failure->what());
    comm->fail(*failure);
  });
}

Result run(const std::vector<Task>& tasks) {
  std::vector<std::future<void>> jobs(tasks.size());
  std::ranges::transform(tasks, jobs.begin(), start);
  std::optional<Error> first_failure;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!tasks[i].waits) continue;
    const auto failure = failure_of([&] { tasks[i].comm->await(std::move(jobs[i])); });
    if (failure && tasks[i].undo) tasks[i].undo();
    if (!first_failure) first_failure = failure;
  }
  if (first_failure) throw Error(*first_failure);
  return std::ranges::all_of(tasks, &Task::waits) ? Result::success : Result::in_progress;
}

/// The tasks run even after a failure, because the peers are waiting in theirs.
Result finish(Group& group) {
  if (!group.used.empty()) {
    if (group.failure) group_cancel();
    if (!group.failure) group.failure = failure_of(group_end);
  }
  group.used.clear();
  const Result result = run(group.tasks);
  if (group.patience.count() > 0) await_disposals(group.patience);
  if (group.failure) throw Error(*group.failure);
  return result;
}

Group& current_group() {
  if (open_group == nullptr) throw Error(ErrorCode::unsupported, "no group has been started");
  return *open_group;
}

Result end_group() {
  if (--current_group().depth > 0) return Result::success;
  const std::unique_ptr<Group> group(std::exchange(open_group, nullptr));
  return finish(*group);
}

void admit(Group& group, const std::shared_ptr<Communicator>& communicator) {
  if (group.used.empty()) group_start();
  if (std::ranges::count(group.used, communicator) == 0) group.used.push_back(communicator);
}

void spoil(Group& group, const Error& error) {
  if (!group.failure) group.failure = error;
}

}  // namespace

Result perform_all(std::vector<Task> tasks) {
  if (open_group == nullptr) return run(tasks);
  for (Task& task : tasks) open_group->tasks.push_back(std::move(task));
  return Result::success;
}

Result perform(Task task) { return perform_all({std::move(task)}); }

void linger(std::chrono::milliseconds patience) {
  if (open_group == nullptr) return await_disposals(patience);
  open_group->patience = std::max(open_group->patience, patience);
}

Result enqueue(std::string_view function, const Comm* handle,
               const std::function<void(Comm&, Communicator&)>& call) {
  const std::optional<Error> failure = failure_of([&] {
    const auto comm = find(handle);
    const auto communicator = comm->communicator();
    if (open_group != nullptr) admit(*open_group, communicator);
    call(*comm, *communicator);
  });
  if (!failure) return Result::success;
  if (open_group != nullptr) spoil(*open_group, *failure);
  return report(function, *failure);
}

Result ncclGroupStart() {
  return guarded(__func__, [] {
    if (open_group == nullptr) open_group = new Group;
    ++open_group->depth;
  });
}

Result ncclGroupEnd() { return guarded(__func__, end_group); }

Result ncclGroupSimulateEnd(void* /*estimate*/) {
  return guarded(__func__, [] {
    spoil(current_group(), Error(ErrorCode::unsupported,
                                 "Weft makes no estimates; the group's operations are dropped"));
    return end_group();
  });
}

}  // namespace weft::nccl
