#include "src/watchdog.hpp"

#include <condition_variable>
#include <cstdlib>

#include "src/log.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using device::Stall;

constexpr auto tick = 50ms;
constexpr auto exit_after = 10s;

template <class T>
T load(T& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

template <class T>
void store(T& word, T value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

}  // namespace

Watchdog::Watchdog(Device& device, Mesh& mesh, Hotline& hotline, int teams,
                   std::chrono::milliseconds timeout)
    : device_(device),
      mesh_(mesh),
      hotline_(hotline),
      stall_count_(static_cast<std::size_t>(teams) * mesh.neighbours().size()),
      shared_(device.allocate_host_visible(sizeof(device::Status) + stall_count_ * sizeof(Stall))),
      lookout_(mesh, stalls()),
      inquest_(mesh, hotline, lookout_, timeout, device.info().backend),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {
  hotline_.answer_with([this](int about) { return report_about(about); });
}

Watchdog::~Watchdog() {
  const bool seen_before = seen_ || printed_;
  try {
    const Device::Scope scope(device_);
    observe([&] { device_.drain(); });
  } catch (const std::exception& error) {
    if (!seen_before) write_log(LogLevel::error, error.what());
  }
  hotline_.answer_with({});
}

device::Status* Watchdog::status() const {
  return reinterpret_cast<device::Status*>(shared_.get());
}

std::span<Stall> Watchdog::stalls() const {
  return {reinterpret_cast<Stall*>(status() + 1), stall_count_};
}

void Watchdog::host_call(const std::string& name, const std::function<void()>& call) {
  lookout_.begin_host_call(name, device_.is_quiet());
  const std::shared_ptr<void> at_the_end(nullptr, [this](void*) { lookout_.end_host_call(); });
  guard(name, call);
}

void Watchdog::guard(const std::string& name, const std::function<void()>& step) try {
  step();
} catch (const Error& cause) {
  const Error error(cause.code(), concat(name, ": ", cause.what()));
  if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::out_of_memory) {
    investigate([&] { return inquest_.explain_host_call(error); });
    check();
  }
  throw Error(error);
}

std::optional<Error> Watchdog::error() const {
  if (!has_error_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return error_;
}

void Watchdog::check() {
  if (!has_error_ && load(status()->failed) == 0) return;
  if (!has_error_) investigate([&] { return inquest_.explain_failed_wait(); });
  const std::optional<Error> found = error();
  if (!found) return;
  report(*found);
  throw Error(*found);
}

void Watchdog::observe(const std::function<void()>& wait) {
  check_in(1);
  try {
    wait();
  } catch (...) {
    check_in(-1);
    throw;
  }
  check_in(-1);
  check();
}

void Watchdog::check_in(int observers) {
  const std::scoped_lock lock(mutex_);
  observers_ += observers;
}

void Watchdog::report(const Error& error) {
  const std::scoped_lock lock(mutex_);
  set_error({error});
  release();
}

void Watchdog::watch(const std::stop_token& stop) {
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  while (!sleeper.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
    if (!error_) store(status()->abandon, mesh_.departed());
    lock.unlock();
    lookout_.look();
    investigate([&] { return inquest_.patrol(); });
    lock.lock();
    if (error_) act_on(*error_);
  }
}

void Watchdog::investigate(const std::function<std::optional<Inquest::Finding>()>& inquire) {
  const std::scoped_lock one_at_a_time(inquest_mutex_);
  inquest_.spread_news_of_a_death();
  if (const auto finding = has_error_ ? std::nullopt : inquire()) {
    const std::scoped_lock lock(mutex_);
    set_error(*finding);
  }
}

Report Watchdog::report_about(int rank) const {
  Report report{lookout_.activity(rank)};
  if (const auto own = error()) report.verdict = {own->code(), -1, Text<480>(own->what()), {}};
  return report;
}

void Watchdog::act_on(const Error& error) {
  if (observers_ > 0) return release();
  if (seen_) return;
  const bool holds_a_stream = load(status()->failed) != 0;
  if (may_exit_ && holds_a_stream) {
    if (Clock::now() - failed_at_ > exit_after) end_process(error);
  } else if (!may_exit_ || (Clock::now() - failed_at_ > 2 * tick && !lookout_.waiting_since())) {
    // With no failed operation, nothing is at stake until the next call, which throws.
    if (!printed_.exchange(true)) write_log(LogLevel::error, error.what());
  }
}

void Watchdog::set_error(const Inquest::Finding& finding) {
  if (error_) return;
  error_ = finding.error;
  has_error_ = true;
  failed_at_ = Clock::now();
  store(status()->abandon, ~std::uint64_t{0});
  mesh_.leave(finding.parting);
}

void Watchdog::release() {
  seen_ = true;
  store(status()->release, 1U);
}

void Watchdog::end_process(const Error& error) {
  log(LogLevel::error, error.what(), "\nThe program has not looked at this error, so it is ended.");
  release();
  try {
    // Under MPS, a process that exits with a kernel running may take its neighbours with it.
    const Device::Scope scope(device_);
    device_.drain();
  } catch (const Error& second) {
    write_log(LogLevel::error, second.what());
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace weft
