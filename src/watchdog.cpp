#include "src/watchdog.hpp"

#include <cstdlib>
#include <set>

#include "src/log.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using device::Stall;

constexpr auto tick = 50ms;
constexpr auto warn_after = 30s;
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

Watchdog::Watchdog(Device& device, Mesh& mesh, int teams, std::chrono::milliseconds timeout)
    : device_(device),
      mesh_(mesh),
      timeout_(timeout),
      stall_count_(static_cast<std::size_t>(teams) * mesh.neighbours().size()),
      shared_(device.allocate_host_visible(sizeof(device::Status) + stall_count_ * sizeof(Stall))),
      waits_(stall_count_),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

Watchdog::~Watchdog() {
  const bool seen_before = seen_;
  try {
    const Device::Scope scope(device_);
    observe([&] { device_.drain(); });
  } catch (const std::exception& error) {
    if (!seen_before) write_log(LogLevel::error, error.what());
  }
}

device::Status* Watchdog::status() const {
  return reinterpret_cast<device::Status*>(shared_.get());
}

std::span<Stall> Watchdog::stalls() const {
  return {reinterpret_cast<Stall*>(status() + 1), stall_count_};
}

std::uint32_t Watchdog::record(const Call& call) {
  const std::uint32_t signature = call.signature();
  const std::scoped_lock lock(mutex_);
  calls_[signature % calls_.size()] = call;
  return signature;
}

std::optional<Error> Watchdog::error() {
  if (!has_error_ && load(status()->failed) == 0) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  look_for_failed_waits();
  return error_;
}

void Watchdog::check() {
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
  set_error(error, mesh_.blamed());
  release();
}

void Watchdog::watch(const std::stop_token& stop) {
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  while (!sleeper.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
    look_for_failed_waits();
    look_at_the_network();
    look_for_long_waits();
    if (!error_) {
      store(status()->abandon, mesh_.departed());
    } else if (observers_ > 0) {
      release();
    } else if (!may_exit_) {
      if (!seen_.exchange(true)) write_log(LogLevel::error, error_->what());
    } else if (!seen_ && Clock::now() - failed_at_ > exit_after) {
      end_process(*error_);
    }
  }
}

void Watchdog::look_for_failed_waits() {
  if (error_ || load(status()->failed) == 0) return;
  // A disagreement makes the peer leave, so it is the cause if both are there.
  for (const Stall::Outcome outcome : {Stall::disagreed, Stall::abandoned}) {
    for (std::size_t i = 0; i < stall_count_; ++i) {
      if (load(stalls()[i].outcome) != outcome) continue;
      blame(outcome == Stall::disagreed ? ErrorCode::mismatch : ErrorCode::peer_lost,
            device::Flag::signature(load(stalls()[i].awaited)), peer_of(i));
    }
  }
}

void Watchdog::look_at_the_network() {
  const Network* network = mesh_.network();
  const auto fault = network != nullptr ? network->fault() : std::nullopt;
  if (!fault || fault->signature == 0) return;
  if (fault->code != ErrorCode::system) return blame(fault->code, fault->signature, fault->peer);
  set_error(Error(fault->code, concat(call_of(fault->signature), " cannot reach ",
                                      mesh_.name(fault->peer), ": ", fault->reason)));
}

void Watchdog::blame(ErrorCode code, std::uint32_t signature, int peer) {
  if (error_) return;
  const Parting theirs = code == ErrorCode::peer_lost ? mesh_.parting_of(peer) : Parting{};
  const Parting own = theirs.culprit >= 0
                          ? theirs
                          : Parting{static_cast<std::int16_t>(peer), code == ErrorCode::mismatch};
  std::string message = call_of(signature);
  if (code == ErrorCode::peer_lost) message += " was waiting for " + mesh_.name(peer) + ", which";
  if (own.disagreed) {
    message += " met another call on " + mesh_.name(own.culprit) +
               "; all ranks must make the same calls in the same order";
  } else {
    message += " has died, failed or left";
    if (own.culprit != peer) message += " because of " + mesh_.name(own.culprit);
  }
  set_error(Error(own.disagreed ? ErrorCode::mismatch : code, message), own);
}

void Watchdog::look_for_long_waits() {
  if (error_) return;
  const auto now = Clock::now();
  Wait longest{0, now};
  for (std::size_t i = 0; i < stall_count_; ++i) {
    const std::uint64_t awaited = load(stalls()[i].awaited);
    if (awaited == 0 || awaited != waits_[i].awaited) waits_[i] = {awaited, now};
    if (waits_[i].since < longest.since) longest = waits_[i];
  }
  const auto waited = std::chrono::floor<std::chrono::milliseconds>(now - longest.since);
  const bool too_long = timeout_ != 0ms && waited >= timeout_;
  if (!too_long && (waited < warn_after || warned_about_ == longest.awaited)) return;

  std::set<int> late;
  for (std::size_t i = 0; i < stall_count_; ++i) {
    if (waits_[i].awaited == longest.awaited) late.insert(peer_of(i));
  }
  // A kernel that waits for the proxy shows its own rank.
  if (mesh_.network() != nullptr && late.erase(mesh_.rank()) > 0) {
    for (const int peer : mesh_.network()->late_ranks()) late.insert(peer);
  }
  std::string message = concat(call_of(device::Flag::signature(longest.awaited)), " has waited ",
                               std::chrono::duration<double>(waited).count(), " s for ");
  for (const int peer : late) message += (peer == *late.begin() ? "" : " and ") + mesh_.name(peer);
  if (late.empty()) message += "its own proxy";
  if (too_long) {
    set_error(Error(ErrorCode::timeout, message + "; WEFT_TIMEOUT sets the limit"),
              {static_cast<std::int16_t>(late.empty() ? -1 : *late.begin())});
  } else {
    warned_about_ = longest.awaited;
    write_log(LogLevel::warn, message);
  }
}

void Watchdog::set_error(const Error& error, Parting why) {
  if (error_) return;
  error_ = error;
  has_error_ = true;
  failed_at_ = Clock::now();
  store(status()->abandon, ~std::uint64_t{0});
  mesh_.leave(why);
}

void Watchdog::release() {
  seen_ = true;
  store(status()->release, 1U);
}

void Watchdog::end_process(const Error& error) {
  log(LogLevel::error, error.what(), ". The program has not looked at this error, so it is ended.");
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

int Watchdog::peer_of(std::size_t stall) const {
  return mesh_.neighbours()[stall % mesh_.neighbours().size()];
}

std::string Watchdog::call_of(std::uint32_t signature) const {
  const Call& call = calls_[signature % calls_.size()];
  return concat(call.signature() == signature ? call.describe() : "a call", " on rank ",
                mesh_.rank());
}

}  // namespace weft
