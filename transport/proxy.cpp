#include "transport/proxy.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "src/log.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto spin_time = 500us;
constexpr auto longest_nap = 1ms;
constexpr auto longest_sleep = 1s;

}  // namespace

Proxy::Proxy(std::unique_ptr<Fabric> fabric, int ranks, std::function<void()> prepare)
    : fabric_(std::move(fabric)),
      ranks_(ranks),
      bell_(check_system(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "opening an event")),
      thread_([this, prepare = std::move(prepare)] {
        try {
          prepare();
          run();
          if (leaves_after_.valid()) leaves_after_.wait();
          fabric_->say_farewell(parting_);
        } catch (const std::exception& error) {
          // The peers see this rank leave, and its own kernels time out.
          log(LogLevel::error, "the proxy has ended: ", error.what());
        }
        {
          const std::scoped_lock lock(mutex_);
          ended_ = true;
          tasks_.clear();
        }
        changed_.notify_all();
        farewell_.set_value();
        fabric_.reset();
      }) {}

Proxy::~Proxy() {
  leave({}, {});
  thread_.join();
}

void Proxy::attend(std::shared_ptr<device::Desk> desk, Wire wire) {
  delegate([&] {
    desk_ = std::move(desk);
    wire_ = std::move(wire);
    fabric_->enrol(wire_);
    clerk_.emplace(*fabric_, *desk_, wire_, ranks_);
  });
}

void Proxy::forward_puts(std::shared_ptr<device::PutDesk> desk, const std::vector<int>& ranks) {
  delegate([&] { forwarder_.emplace(*fabric_, std::move(desk), ranks); });
}

void Proxy::expect(int orders) {
  expected_ += orders;
  ring();
}

void Proxy::expect_replays() {
  expects_replays_ = true;
  ring();
}

std::optional<Network::Fault> Proxy::fault() const {
  const std::scoped_lock lock(mutex_);
  return fault_;
}

std::vector<int> Proxy::late_ranks() const {
  const std::scoped_lock lock(mutex_);
  return late_ranks_;
}

std::string Proxy::link_to(int rank) {
  std::string link;
  delegate([&] { link = fabric_->link_to(rank); });
  return link;
}

bool Proxy::carry_out(Exchange exchange, Deadline deadline) {
  std::unique_lock lock(mutex_);
  // One that was given up still owns its memory.
  if (ended_ || std::exchange(exchanging_, true)) return false;
  tasks_.emplace_back([this, exchange = std::move(exchange)]() mutable {
    exchange_ = std::move(exchange);
    for (Transfer& transfer : exchange_.transfers) fabric_->start(transfer);
  });
  has_task_ = true;
  ring();
  changed_.wait_until(lock, deadline, [&] { return !exchanging_ || fault_ || ended_; });
  return !exchanging_;
}

std::shared_future<void> Proxy::leave(Parting why, const std::shared_future<void>& after) {
  const std::scoped_lock lock(mutex_);
  if (!leaving_) {
    parting_ = why;
    leaves_after_ = after;
    leaving_ = true;
    ring();
  }
  return has_left_;
}

std::optional<Parting> Proxy::parting_of(int rank) const {
  const std::scoped_lock lock(mutex_);
  return partings_.contains(rank) ? std::optional(partings_.at(rank)) : std::nullopt;
}

void Proxy::delegate(const std::function<void()>& task) {
  std::future<void> result;
  {
    // A task that is dropped, here or when the thread ends, breaks its promise.
    std::packaged_task<void()> packaged(task);
    result = packaged.get_future();
    const std::scoped_lock lock(mutex_);
    if (!ended_) tasks_.push_back(std::move(packaged));
    has_task_ = true;
  }
  ring();
  try {
    result.get();
  } catch (const std::future_error&) {
    fail(ErrorCode::aborted, "the communicator has failed, and left the network");
  }
}

// Ordering. These atomics are sequentially consistent, so either `ring` sees `asleep_`, or `rest`
// sees what was stored before the ring.
void Proxy::ring() {
  if (asleep_) eventfd_write(bell_.number(), 1);
}

void Proxy::run() {
  for (auto last_work = Clock::now(); !leaving_;) {
    const std::uint32_t expected = expected_;
    if (work()) {
      last_work = Clock::now();
    } else if (const auto idle = Clock::now() - last_work; idle < spin_time) {
      std::this_thread::yield();
    } else {
      rest(idle);
      if (expected != expected_) last_work = Clock::now();
    }
  }
}

bool Proxy::work() {
  bool happened = has_task_ && has_task_.exchange(false);
  if (happened) {
    std::unique_lock lock(mutex_);
    auto tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (auto& task : tasks) task();
  }
  happened |= clerk_ && clerk_->progress();
  happened |= forwarder_ && forwarder_->progress();
  happened |= fabric_->progress();
  const bool exchanged =
      exchange_.memory && std::ranges::all_of(exchange_.transfers, &Transfer::done);
  // Only this thread writes the fault and the partings.
  if (exchanged || (!fault_ && fabric_->fault()) || partings_.size() < fabric_->partings().size()) {
    if (exchanged) exchange_ = {};
    const std::scoped_lock lock(mutex_);
    exchanging_ &= !exchanged;
    fault_ = fabric_->fault();
    partings_ = fabric_->partings();
    changed_.notify_all();
  }
  return happened;
}

bool Proxy::watches_desk() const {
  if (!clerk_) return false;
  const std::uint32_t taken = clerk_->taken() + (forwarder_ ? forwarder_->kernels() : 0);
  return expects_replays_ || clerk_->is_busy() || taken != expected_ ||
         (forwarder_ && forwarder_->is_busy());
}

void Proxy::rest(Clock::duration idle) {
  {
    const std::scoped_lock lock(mutex_);
    late_ranks_ = fabric_->late_ranks();
  }
  asleep_ = true;
  // A nap adds at most an eighth to the time that has passed since the last work.
  const Clock::duration length =
      watches_desk() ? std::min<Clock::duration>(idle / 8, longest_nap) : longest_sleep;
  if (!has_task_ && !leaving_) {
    fabric_->sleep(std::chrono::duration_cast<std::chrono::microseconds>(length), bell_.number());
  }
  asleep_ = false;
  eventfd_t rings = 0;
  eventfd_read(bell_.number(), &rings);
}

}  // namespace weft
