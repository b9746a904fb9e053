#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "transport/door.hpp"

namespace weft {

/// One inquiry at one door, which is tried at all its addresses at once.
class Dial {
 public:
  /// The card must outlive this.
  Dial(const Door::Card& card, bool is_neighbour, const Door::Inquiry& inquiry);

  /// Carries all out, some dozens at a time, and gives each so long. Throws if the process has no
  /// descriptor left.
  static void complete(std::span<Dial> dials, std::chrono::milliseconds patience);

  [[nodiscard]] const Answer& answer() const { return answer_; }
  /// The connection that was answered, if the inquiry asked to stay.
  Descriptor take_line() { return std::move(line_); }

 private:
  struct Attempt {
    const stream_socket::Address* address;
    Descriptor socket{};
    bool has_spoken = false;
    bool is_refused = false;
    Deadline next_try{};
    Incoming<Door::Response> response{};
  };

  void begin(std::chrono::milliseconds patience);
  /// Does not wait. Says whether the dial is over.
  bool advance();
  void advance(Attempt& attempt);
  void speak(Attempt& attempt) const;
  static void give_up(Attempt& attempt, bool is_refused);

  const Door::Card* card_;
  bool is_neighbour_;
  Door::Inquiry inquiry_;
  Deadline deadline_;
  std::vector<Attempt> attempts_;
  Answer answer_;
  Descriptor line_;
};

}  // namespace weft
