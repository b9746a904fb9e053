#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "collectives/message_job.hpp"
#include "collectives/plain_job.hpp"
#include "weft/device/packets.hpp"
#include "weft/device/wait.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// What a team is to copy next for one queue.
struct Move {
  enum Kind : int { none, plain, borrowed, into_packets, out_of_packets };

  Kind kind;
  std::uint32_t part;
  std::byte* from;
  std::byte* to;
  Index bytes;

  [[nodiscard]] WEFT_DEVICE bool in_packets() const { return kind >= into_packets; }
};

/// A crew moves a part's packets in runs of this length.
template <Lanes Team>
inline constexpr int packet_run_bytes = std::min(Team::copy_batch, 4) * Team::lanes * pack_bytes;

/// One direction of a team's link with a peer, working through a queue of messages.
///
/// The team's stripe of a message goes in numbered *parts*, each announced by a letter. A short
/// stripe is one part, in packets. A long one in the heap is one part that is only an address, from
/// which the receiver copies. Any other goes through the slot, a part at a time.
///
/// Ordering. A barrier stands between `look` and the team's copy, and between that and `finish`. A
/// letter is released after the copy into a slot and acquired before the copy out. The receiver
/// acknowledges a part once it has used its loads, which is what store_signal asks. The sender has
/// at most two parts unacknowledged, and none that is an address when it moves on.
class Queue {
 public:
  struct Context {
    const MessageJob& job;
    const Message* messages;
    int team;
  };

  WEFT_DEVICE void open(const Context& context, int number) {
    const Peers& peers = context.job.peers;
    peer_ = number / 2;
    sends_ = number % 2 == outward;
    next_ = context.job.first_of_queue[number];
    end_ = context.job.first_of_queue[number + 1];
    busy_ = lent_ = false;
    if (next_ == end_) return;
    there_ = peers.segments[peer_];
    parts_ = link_end(context, peers.mailbox, peer_).parts[number % 2];
    take_next_stripe(context);
  }

  [[nodiscard]] WEFT_DEVICE bool busy() const { return busy_; }
  [[nodiscard]] WEFT_DEVICE bool is_long() const { return long_; }
  [[nodiscard]] WEFT_DEVICE std::uint64_t awaited() const {
    return Flag::make(parts_ + 1, call_signature_);
  }

  /// The next move, if the peer has done what it waits for.
  WEFT_DEVICE Move look(const Context& context, Absences& absent) const {
    const Peers& peers = context.job.peers;
    const std::uint32_t part = parts_ + 1;
    LinkEnd& own = link_end(context, peers.mailbox, peer_);
    if (sends_) {
      if (parts_ - load_acquire(&own.acknowledged) > (lent_ ? 0 : 1)) {
        absent.missing |= only(peer_);
        return {};
      }
      if (lent_ || is_lendable(peers)) return {Move::plain, part, nullptr, nullptr, 0};
      return {in_packets_ ? Move::into_packets : Move::plain, part, data_,
              staging(context, there_, peers.rank), staged_bytes(peers)};
    }
    const Letter& letter = own.letters[part % 2];
    if (!absent.arrived(peer_, load_acquire(&letter.flag), Flag::make(part, signature_))) return {};
    const auto& loan = *reinterpret_cast<const Loan*>(letter.note.data());
    if (!in_packets_ && loan.pointer != nullptr) {
      std::byte* from = peer_ == peers.rank ? loan.pointer : peers.translate(loan.address, peer_);
      return {Move::borrowed, part, from, data_, left_};
    }
    return {in_packets_ ? Move::out_of_packets : Move::plain, part,
            staging(context, peers.mailbox, peer_), data_, staged_bytes(peers)};
  }

  /// Says whether this lane's packets came.
  template <Lanes Team>
  [[nodiscard]] WEFT_DEVICE bool move_packets(Team crew, const Context& context, Move move,
                                              int run) const {
    constexpr int step = Team::lanes;
    constexpr int batch = packet_run_bytes<Team> / (step * pack_bytes);
    const int first = run * batch * step + crew.lane();
    const PacketBox box(sends_ ? move.to : move.from, move.part);
    std::array<Part, batch> parts;
    int count = 0;
    WEFT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const int byte = (first + i * step) * pack_bytes;
      parts[i] = {(sends_ ? move.from : move.to) + byte,
                  std::clamp(static_cast<int>(move.bytes) - byte, 0, int{pack_bytes})};
      count += parts[i].bytes > 0 ? 1 : 0;
    }
    std::array<Pack, batch> packs{};
    if (sends_) {
      packs = load_parts(parts);
      WEFT_UNROLL
      for (int i = 0; i < batch; ++i) {
        if (i < count) box.store(first + i * step, packs[i]);
      }
      return true;
    }
    const bool arrived = wait(context.job.peers, context.team, awaited(), [&] {
      return Absences{box.take(first, step, count, packs) ? 0 : only(peer_)};
    });
    store_parts(parts, packs);
    return arrived;
  }

  /// Whether what a move copied can be trusted.
  [[nodiscard]] WEFT_DEVICE bool is_good(const Context& context, const Move& move) const {
    return move.kind != Move::borrowed ||
           is_sound(context.job.peers, context.team, peer_, awaited());
  }

  /// After the team has made the move.
  WEFT_DEVICE void finish(const Context& context, const Move& move) {
    const Peers& peers = context.job.peers;
    if (lent_) {
      lent_ = false;
      return take_next_stripe(context);
    }
    LinkEnd& other = link_end(context, there_, peers.rank);
    link_end(context, peers.mailbox, peer_).parts[sends_ ? outward : inward] = ++parts_;
    if (sends_) {
      lent_ = is_lendable(peers);
      announce(other.letters[parts_ % 2]);
    } else {
      store_signal(&other.acknowledged, parts_);
    }
    data_ += move.bytes;
    left_ -= move.bytes;
    if (left_ == 0) take_next_stripe(context);
  }

  /// Whatever a part is made of, the box of its parity is free while it is sent. A barrier follows.
  template <Lanes Team>
  WEFT_DEVICE void wipe_box(Team team, const Context& context) const {
    const Peers& peers = context.job.peers;
    const Index box = peers.mailboxes.link_box_offset(context.team, parts_ + 1, peers.rank);
    PacketBox(there_ + box, parts_ + 1).wipe(team, peers.mailboxes.link_box_bytes);
  }

  [[nodiscard]] WEFT_DEVICE bool must_wipe_before(const Move& move) const {
    return move.kind != Move::none && sends_ && PacketBox::is_due_for_wiping(move.part);
  }

 private:
  /// Of a stripe that is lent; its pointer is null otherwise.
  struct Loan {
    std::byte* pointer;
    HeapAddress address;
  };

  WEFT_DEVICE static LinkEnd& link_end(const Context& context, std::byte* mailbox, int peer) {
    const Index offset = context.job.peers.mailboxes.link_offset(context.team, peer);
    return *reinterpret_cast<LinkEnd*>(mailbox + offset);
  }

  [[nodiscard]] WEFT_DEVICE std::byte* staging(const Context& context, std::byte* mailbox,
                                               int sender) const {
    const Mailboxes& layout = context.job.peers.mailboxes;
    return mailbox + (in_packets_ ? layout.link_box_offset(context.team, parts_ + 1, sender)
                                  : layout.link_slot_offset(context.team, parts_ + 1, sender));
  }

  [[nodiscard]] WEFT_DEVICE Index staged_bytes(const Peers& peers) const {
    return std::min<Index>(left_, peers.mailboxes.link_slot_bytes);
  }

  [[nodiscard]] WEFT_DEVICE bool is_lendable(const Peers& peers) const {
    return !in_packets_ && (heap_.valid() || peer_ == peers.rank);
  }

  WEFT_DEVICE void announce(Letter& letter) const {
    const std::uint64_t flag = Flag::make(parts_, signature_);
    if (in_packets_) return store_signal(&letter.flag, flag);
    *reinterpret_cast<Loan*>(letter.note.data()) = {lent_ ? data_ : nullptr, heap_};
    store_release(&letter.flag, flag);
  }

  /// Team 0 has a stripe even of an empty message.
  WEFT_DEVICE void take_next_stripe(const Context& context) {
    const Striping& striping = context.job.striping;
    WEFT_NO_UNROLL
    for (busy_ = false; !busy_ && next_ < end_; ++next_) {
      const Message message = context.messages[next_];
      const Range whole = message.range();
      const Index stripe = striping.stripe_bytes(whole.count);
      const Index start = context.team * stripe;
      if (start >= whole.count && context.team > 0) continue;
      busy_ = true;
      data_ = message.data + whole.first + start;
      heap_ = {message.heap.segment, message.heap.offset + whole.first + start};
      left_ = std::min(stripe, whole.count - start);
      in_packets_ = striping.goes_in_packets(whole.count);
      long_ = whole.count >= beyond_cache_bytes;
      call_signature_ = message.signature;
      signature_ =
          message.signature ^ static_cast<std::uint32_t>(whole.count ^ (whole.count >> 32));
    }
  }

  std::byte* there_;  ///< The peer's mailbox.
  std::byte* data_;
  HeapAddress heap_;
  Index left_;
  std::uint32_t parts_;
  std::uint32_t call_signature_;
  std::uint32_t signature_;  ///< Of the call and the length, which the host may not know.
  int next_;
  int end_;
  int peer_;
  bool sends_;
  bool busy_;
  bool in_packets_;
  bool long_;
  bool lent_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
