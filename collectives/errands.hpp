#pragma once

#include <cstdint>

#include "collectives/link.hpp"
#include "weft/device/desk.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// The copies that the proxy asks of a team for messages between hosts. One lane uses it, as it
/// does a Queue.
class Errands {
 public:
  WEFT_DEVICE void open(const MessageJob& job, int team) {
    errand_ = team < job.servers ? &job.desk->errands[team] : nullptr;
    if (busy()) served_ = load_relaxed(&errand_->served);
  }

  [[nodiscard]] WEFT_DEVICE bool busy() const { return errand_ != nullptr; }
  [[nodiscard]] WEFT_DEVICE std::uint64_t awaited(const MessageJob& job) const {
    return Flag::make(served_ + 1, job.remote_signature);
  }

  /// A wait for the proxy shows as one for this rank itself.
  WEFT_DEVICE Move look(const MessageJob& job, Absences& absent) const {
    if (!busy()) return {};
    if (load_acquire(&errand_->issued) != served_) {
      return {Move::plain, 0, errand_->from, errand_->to, errand_->bytes};
    }
    absent.missing |= only(job.peers.rank);
    return {};
  }

  /// After the team has made the move, and a barrier.
  WEFT_DEVICE void finish(const Move& move) {
    if (move.kind == Move::none) return;
    store_release(&errand_->served, ++served_);
    if (move.bytes == Errand::dismissal) errand_ = nullptr;
  }

 private:
  Errand* errand_;
  std::uint32_t served_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
