#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "src/descriptor.hpp"
#include "transport/clerk.hpp"
#include "transport/deadline.hpp"
#include "transport/forwarder.hpp"

namespace weft {

/// The one thread that uses a fabric. It spins while work keeps coming, then naps for longer
/// and longer, and sleeps when no work can come unannounced.
class Proxy {
 public:
  using Fault = Network::Fault;
  using Wire = Network::Wire;

  /// Transfers of the mesh, with the memory that they use.
  struct Exchange {
    std::shared_ptr<void> memory;
    std::vector<Transfer> transfers;
  };

  /// `prepare` runs first on the thread.
  Proxy(std::unique_ptr<Fabric> fabric, int ranks, std::function<void()> prepare);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  // These are as in Network.
  void attend(std::shared_ptr<device::Desk> desk, Wire wire);
  void forward_puts(std::shared_ptr<device::PutDesk> desk, const std::vector<int>& ranks);
  void expect(int orders);
  void expect_replays();
  [[nodiscard]] std::optional<Fault> fault() const;
  [[nodiscard]] std::vector<int> late_ranks() const;
  [[nodiscard]] std::string link_to(int rank);

  /// One at a time. False if the deadline, a fault or `leave` comes first.
  bool carry_out(Exchange exchange, Deadline deadline);
  /// Does not wait. Only the first call counts; the result is ready once farewells have been said,
  /// and they are said once `after` is, if that is valid.
  std::shared_future<void> leave(Parting why, const std::shared_future<void>& after);
  [[nodiscard]] std::optional<Parting> parting_of(int rank) const;

 private:
  /// Runs `task` on the thread, and waits for it.
  void delegate(const std::function<void()>& task);
  void ring();
  void run();
  bool work();
  [[nodiscard]] bool watches_desk() const;
  void rest(std::chrono::steady_clock::duration idle);

  std::unique_ptr<Fabric> fabric_;
  int ranks_;
  Descriptor bell_;

  // The thread's own.
  std::shared_ptr<device::Desk> desk_;
  Wire wire_;
  std::optional<Clerk> clerk_;
  std::optional<Forwarder> forwarder_;
  Exchange exchange_;

  std::atomic<std::uint32_t> expected_ = 0;
  std::atomic<bool> expects_replays_ = false;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> has_task_ = false;
  std::atomic<bool> leaving_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::packaged_task<void()>> tasks_;
  bool exchanging_ = false;
  bool ended_ = false;
  std::optional<Fault> fault_;
  std::vector<int> late_ranks_;
  std::map<int, Parting> partings_;
  Parting parting_;
  std::shared_future<void> leaves_after_;
  std::promise<void> farewell_;
  std::shared_future<void> has_left_ = farewell_.get_future();
  std::thread thread_;
};

}  // namespace weft
