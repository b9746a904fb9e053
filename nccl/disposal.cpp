#include "nccl/disposal.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "nccl/immortal.hpp"
#include "nccl/runtime.hpp"

namespace weft::nccl {

namespace {

struct Disposals {
  std::mutex mutex;
  std::condition_variable changed;
  int running = 0;

  void count(int more) {
    const std::scoped_lock lock(mutex);
    running += more;
    changed.notify_all();
  }
};

void destroy(std::shared_ptr<Communicator> communicator) {
  const DeviceInfo& device = communicator->device();
  if (device.backend != Backend::cpu) work_on_gpu(device.index);
  while (communicator.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  communicator.reset();
  immortal<Disposals>().count(-1);
}

}  // namespace

void dispose(std::shared_ptr<Communicator> communicator) {
  immortal<Disposals>().count(1);
  std::thread(destroy, std::move(communicator)).detach();
}

void await_disposals(std::chrono::milliseconds patience) {
  auto& disposals = immortal<Disposals>();
  std::unique_lock lock(disposals.mutex);
  disposals.changed.wait_for(lock, patience, [&] { return disposals.running == 0; });
}

}  // namespace weft::nccl
