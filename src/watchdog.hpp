#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "src/call.hpp"
#include "src/device.hpp"
#include "src/mesh.hpp"
#include "weft/device/peers.hpp"
#include "weft/error.hpp"

namespace weft {

/// The host's side of device::wait. A thread watches the kernels' long waits and the peers'
/// connections, and turns a death, a timeout or a disagreement into the communicator's error.
/// The first error is final. One that nobody has looked at for 10 s ends the process.
class Watchdog {
 public:
  Watchdog(Device& device, Mesh& mesh, int teams, std::chrono::milliseconds timeout);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  /// Waits for the device's work, and prints an error that nobody has seen.
  ~Watchdog();

  [[nodiscard]] device::Status* status() const;
  [[nodiscard]] std::span<device::Stall> stalls() const;

  /// Keeps a call's description for messages, and returns its signature.
  std::uint32_t record(const Call& call);

  [[nodiscard]] std::optional<Error> error();
  /// Throws the error, if there is one, and lets go of the stream that it holds.
  void check();
  /// Runs a blocking wait for the device, which an error ends, and then checks.
  void observe(const std::function<void()>& wait);
  /// Fails the communicator with an error that the application knows of.
  void report(const Error& error);
  /// An error that nobody has looked at is then printed at once, and nothing more.
  void never_exit() { may_exit_ = false; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Wait {
    std::uint64_t awaited = 0;
    Clock::time_point since;
  };

  void watch(const std::stop_token& stop);
  void check_in(int observers);
  // These need the mutex.
  void look_for_failed_waits();
  void look_at_the_network();
  void look_for_long_waits();
  void blame(ErrorCode code, std::uint32_t signature, int peer);
  void set_error(const Error& error, Parting why = {});
  void release();
  [[noreturn]] void end_process(const Error& error);
  [[nodiscard]] int peer_of(std::size_t stall) const;
  [[nodiscard]] std::string call_of(std::uint32_t signature) const;

  Device& device_;
  Mesh& mesh_;
  std::chrono::milliseconds timeout_;
  std::size_t stall_count_;
  Memory shared_;

  std::mutex mutex_;
  std::vector<Call> calls_{1024};  ///< By signature, so a graph's calls stay while they repeat.
  std::vector<Wait> waits_;
  std::uint64_t warned_about_ = 0;
  std::optional<Error> error_;
  std::atomic<bool> has_error_ = false;
  Clock::time_point failed_at_;
  std::atomic<bool> seen_ = false;
  std::atomic<bool> may_exit_ = true;
  int observers_ = 0;
  std::jthread thread_;
};

}  // namespace weft
