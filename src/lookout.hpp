#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/call.hpp"
#include "src/mesh.hpp"
#include "src/report.hpp"
#include "weft/device/peers.hpp"

namespace weft {

/// Knows which calls this rank has made, and which of them waits, for whom and since when. Any
/// thread may use it.
class Lookout {
 public:
  using Clock = std::chrono::steady_clock;

  /// A wait that a kernel or a proxy has given up.
  struct Failure {
    ErrorCode code;
    std::string call;
    int peer;
    std::string reason{};  ///< Only of a system error.
  };

  Lookout(Mesh& mesh, std::span<device::Stall> stalls);

  /// Keeps a call's description, and returns its signature.
  std::uint32_t record(const Call& call);
  void begin_host_call(std::string call, bool is_quiet);
  void end_host_call();

  /// Reads what the kernels show. One thread calls this, at short intervals.
  void look();

  /// When the oldest of the kernels' waits was first seen; else when the host call began.
  [[nodiscard]] std::optional<Clock::time_point> waiting_since() const;
  [[nodiscard]] std::optional<Failure> failure() const;
  [[nodiscard]] Activity activity(int about) const;

 private:
  struct Wait {
    std::uint64_t awaited = 0;
    Clock::time_point since;
  };

  // These need the mutex.
  void take_pulse(const Ledger* ledger);
  [[nodiscard]] std::uint64_t awaited_in(std::size_t stall) const;
  [[nodiscard]] RankMask awaited_by(std::size_t stalls) const;
  [[nodiscard]] std::uint32_t waiting_signature() const;
  [[nodiscard]] const Call* call_of(std::uint32_t signature) const;
  [[nodiscard]] std::string describe(std::uint32_t signature) const;
  [[nodiscard]] int peer_of(std::size_t stall) const;

  Mesh& mesh_;
  std::span<device::Stall> stalls_;

  mutable std::mutex mutex_;
  std::vector<Call> calls_{1024};     ///< By signature, so a graph's calls stay while they repeat.
  std::uint32_t last_signature_ = 0;  ///< Zero if a host call came last.
  std::string last_host_call_;
  std::optional<Clock::time_point> host_call_began_;
  std::vector<Wait> waits_;  ///< By stall.
  std::uint32_t turnover_ = 0;
  std::uint32_t rests_ = 0;
  Activity evidence_;
};

}  // namespace weft
