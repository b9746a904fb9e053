#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "src/device.hpp"
#include "src/inquest.hpp"
#include "weft/device/peers.hpp"
#include "weft/error.hpp"

namespace weft {

/// The host's side of device::wait. A thread watches the kernels' long waits and the peers'
/// connections, and turns a death, a timeout or a disagreement into the communicator's error.
/// The first error is final. If it has failed an operation, and nobody has looked at it for 10 s,
/// it ends the process.
class Watchdog {
 public:
  Watchdog(Device& device, Mesh& mesh, Hotline& hotline, int teams,
           std::chrono::milliseconds timeout);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  /// Waits for the device's work, and prints an error that nobody has seen.
  ~Watchdog();

  [[nodiscard]] device::Status* status() const;
  [[nodiscard]] std::span<device::Stall> stalls() const;

  /// Keeps a call's description for messages, and returns its signature.
  std::uint32_t record(const Call& call) { return lookout_.record(call); }
  /// Runs a call that the ranks' hosts make together. The caller has the communicator's Turn.
  /// An error that may leave the ranks out of step becomes the communicator's.
  void host_call(const std::string& name, const std::function<void()>& call);
  /// The same for a step that only some ranks take, and so is not counted as a call.
  void guard(const std::string& name, const std::function<void()>& step);

  /// Never waits.
  [[nodiscard]] std::optional<Error> error() const;
  /// Throws the error, if there is one, and lets go of the stream that it holds.
  void check();
  /// Runs a blocking wait for the device, which an error ends, and then checks.
  void observe(const std::function<void()>& wait);
  /// Fails the communicator with an error that the application knows of. Never waits.
  void report(const Error& error);
  /// An error that nobody has looked at is then printed at once, and nothing more.
  void never_exit() { may_exit_ = false; }

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);
  /// Unless there is an error already, makes one of what `inquire` finds.
  void investigate(const std::function<std::optional<Inquest::Finding>()>& inquire);
  void check_in(int observers);
  [[nodiscard]] Report report_about(int rank) const;
  // These need the mutex.
  void act_on(const Error& error);
  void set_error(const Inquest::Finding& finding);
  void release();
  [[noreturn]] void end_process(const Error& error);

  Device& device_;
  Mesh& mesh_;
  Hotline& hotline_;
  std::size_t stall_count_;
  Memory shared_;
  Lookout lookout_;

  std::mutex inquest_mutex_;  ///< Held while peers are asked, so it comes before the other.
  Inquest inquest_;

  mutable std::mutex mutex_;
  std::optional<Error> error_;
  std::atomic<bool> has_error_ = false;
  Clock::time_point failed_at_;
  std::atomic<bool> seen_ = false;
  std::atomic<bool> printed_ = false;
  std::atomic<bool> may_exit_ = true;
  int observers_ = 0;
  std::jthread thread_;
};

}  // namespace weft
