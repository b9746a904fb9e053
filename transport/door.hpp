#pragma once

#include <array>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "src/hotline.hpp"
#include "transport/incoming.hpp"
#include "transport/invitation.hpp"
#include "transport/lifeline.hpp"

namespace weft {

/// A rank's end of the hotline: a thread that answers one inquiry for each connection.
class Door {
 public:
  /// How to reach it. Only the communicator's ranks may know this.
  struct Card {
    Invitation::Secret password;
    Invitation::Secret countersign;
    stream_socket::Address local;
    std::array<stream_socket::Address, Invitation::most_addresses> remote;
    std::size_t remote_count;
  };

  struct Inquiry {
    Invitation::Secret password;
    int caller;
    int about;
    bool stays;  ///< The connection is to become the caller's Lifeline.
    News news;
  };

  struct Response {
    Invitation::Secret countersign;
    Report report;
  };

  /// Without `interfaces`, it listens for its own host only.
  Door(int ranks, const std::optional<std::string>& interfaces);
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  ~Door();

  [[nodiscard]] const Card& card() const { return card_; }

  // These are as in Hotline.
  void answer_with(Hotline::Reporter reporter);
  void post(const Regrouping& regrouping);
  [[nodiscard]] News heard() const;
  std::vector<int> take_cut_lines();

 private:
  struct Caller {
    Descriptor socket;
    Deadline must_speak;
    Incoming<Inquiry> inquiry{};
    bool is_watched = false;
  };

  bool serve();
  /// These two say whether to keep the caller.
  bool hear(Caller& caller);
  bool watch(Caller& caller);
  [[nodiscard]] bool is_genuine(const Inquiry& inquiry) const;
  Response answer(const Inquiry& inquiry);

  int ranks_;
  Card card_{};
  std::list<Lifeline> listeners_;
  Descriptor bell_;
  std::list<Caller> callers_;  ///< The thread's own.

  mutable std::mutex mutex_;
  Hotline::Reporter reporter_;
  Regrouping regrouping_;
  News heard_;
  std::vector<int> cut_lines_;
  std::thread thread_;
};

}  // namespace weft
