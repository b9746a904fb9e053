#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "weft/device/packets.hpp"
#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/wait.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Joins a team with the team of the same number on every other rank. Teams of one rank need
/// not wait for each other, so a kernel finishes however few of its blocks are resident.
///
/// A channel advances in rounds, in each of which every rank sends every other a letter. The round
/// number lives on the device, so a replayed graph carries on from it, and is only compared for
/// equality, so it may wrap. A round is of one of two kinds:
///
///   fenced   fill the `outgoing` slots, `exchange`, and read the `incoming` ones
///   light    `greet`, `send` packets, `await_greetings`, `receive` packets, `part`
///
/// Ordering. The barrier that opens `exchange` puts every lane's earlier loads and stores before
/// the release of each flag; the one that closes it puts every later access after the acquire of
/// each flag. So whatever any team did before a fenced round precedes whatever any team does after
/// it. A light round promises what store_signal does. Either makes each flag a credit: letters,
/// slots and packet boxes alternate between two sets, a sender refills round n's set only after
/// round n + 1, and a receiver has finished with it before.
template <LaneTeam Team>
class Channel {
 public:
  /// `mailboxes` is the first row of the peer pointer table, or a copy of it.
  WEFT_DEVICE Channel(Team team, int index, const Peers& peers, std::byte* const* mailboxes)
      : team_(team), index_(index), peers_(peers), mailboxes_(mailboxes) {}

  WEFT_DEVICE void open() {
    counters_ = stored_counters();
    failed_ = has_failed(peers_);
  }

  WEFT_DEVICE void begin_call(std::uint32_t signature) { signature_ = signature; }

  /// After a failure nothing more is sent or awaited, and slots hold nothing of use. The lanes
  /// agree on this after a round, or `settle`.
  [[nodiscard]] WEFT_DEVICE bool failed() const { return failed_; }
  WEFT_DEVICE void settle() { failed_ = team_.any(failed_); }

  /// Fails, by the next `settle`, if a peer has. It comes before the first store to peers' buffers
  /// and after the last round that follows a load from them. Lanes that are otherwise idle do it.
  WEFT_DEVICE void check_peers() {
    WEFT_NO_UNROLL
    for (int peer = (team_.lane() + Team::lanes / 2) % Team::lanes; peer < peers_.size;
         peer += Team::lanes) {
      if (peer != peers_.rank && !failed_) failed_ = !is_sound(peers_, index_, peer, flag());
    }
  }

  /// Ends the team's part in the kernel.
  WEFT_DEVICE void close() {
    if (team_.lane() != 0) return;
    stored_counters() = counters_;
    if (failed_) hold_stream(peers_.home, peers_.status);
  }

  [[nodiscard]] WEFT_DEVICE std::uint32_t round() const { return counters_.round; }

  [[nodiscard]] WEFT_DEVICE std::byte* outgoing(int peer) const {
    return mailboxes_[peer] + peers_.mailboxes.slot_offset(index_, round() + 1, peers_.rank);
  }

  [[nodiscard]] WEFT_DEVICE std::byte* incoming(int peer) const {
    return peers_.mailbox + peers_.mailboxes.slot_offset(index_, round(), peer);
  }

  /// A fenced round in which each rank, this one too, is also sent `write(peer)`. One lane calls
  /// `read(peer, note)` for each note that arrives.
  template <class Write, class Read>
  WEFT_DEVICE void exchange(const Write& write, const Read& read) {
    using Note = decltype(write(0));
    static_assert(sizeof(Note) <= sizeof(Letter::note) && std::is_trivially_copyable_v<Note>);
    signal(
        [&](int peer, Letter& sent) { *reinterpret_cast<Note*>(sent.note.data()) = write(peer); });
    await_signals([&](int peer, const Letter& received) {
      read(peer, peer == peers_.rank ? write(peer)
                                     : *reinterpret_cast<const Note*>(received.note.data()));
    });
  }

  WEFT_DEVICE void exchange() {
    signal();
    await_signals();
  }

  /// The halves of `exchange`. Between them a team may do what needs no slot.
  WEFT_DEVICE void signal() {
    signal([](int, Letter&) {});
  }
  WEFT_DEVICE void await_signals() {
    await_signals([](int, const Letter&) {});
  }

  /// Begins a light round. Since the team's last loads, there must have been a barrier.
  WEFT_DEVICE void greet() {
    ++counters_.round;
    ++counters_.light_rounds;
    WEFT_NO_UNROLL
    for (int peer = first_greeted(); peer < peers_.size; peer += Team::lanes) {
      std::byte* const mailbox = mailboxes_[peer];
      if (!failed_) store_signal(&letter(mailbox, peers_.rank).flag, flag());
    }
  }

  /// After that barrier, makes the next greeting release the team's stores too.
  WEFT_DEVICE void release_with_greeting() const {
    if (first_greeted() < peers_.size) release_with_signal();
  }

  WEFT_DEVICE void await_greetings() {
    if (first_greeted() >= peers_.size) return;
    RankSet ranks = 0;
    WEFT_NO_UNROLL
    for (int peer = first_greeted(); peer < peers_.size; peer += Team::lanes) ranks |= only(peer);
    await_letters(ranks & ~only(peers_.rank));
  }

  /// This rank's box in a peer's mailbox.
  [[nodiscard]] WEFT_DEVICE PacketBox box_in(std::byte* mailbox) const {
    return box(mailbox, peers_.rank, counters_.light_rounds);
  }
  [[nodiscard]] WEFT_DEVICE PacketBox box_from(int peer) const {
    return box(peers_.mailbox + Index{peer} * peers_.mailboxes.cell_bytes, 0,
               counters_.light_rounds);
  }

  WEFT_DEVICE void send(int peer, int position, const Pack& pack) const {
    if (!failed_) box_in(mailboxes_[peer]).store(position, pack);
  }

  /// Waits until `look()`, which loads packets, returns no rank as missing.
  template <class Look>
  WEFT_DEVICE void receive(const Look& look) {
    if (!failed_) failed_ = !wait(peers_, index_, flag(), [&] { return Absences{look()}; });
  }

  /// Ends a light round. Its greetings were the credit for the next one's boxes.
  WEFT_DEVICE void part() {
    settle();
    const std::uint32_t next = counters_.light_rounds + 1;
    if (!failed_ && PacketBox::is_due_for_wiping(next)) wipe_boxes(team_, index_, peers_, next);
  }

  /// A whole light round in which each rank, this one too, is sent `note_for(peer)`. The notes
  /// arrive in `notes`, in the team's shared memory.
  template <class NoteFor, class Note>
  WEFT_DEVICE void gather(const NoteFor& note_for, std::array<Note, max_ranks>& notes) {
    constexpr int count = ceil_div<int>(sizeof(Note), pack_bytes);
    std::array<Pack, count> packs{};
    greet();
    share_out(team_, peers_.size, [&](int peer) {
      const Note note = note_for(peer);
      memcpy(packs.data(), &note, sizeof(Note));
      WEFT_UNROLL
      for (int i = 0; i < count; ++i) send(peer, i, packs[i]);
    });
    await_greetings();
    share_out(team_, peers_.size, [&](int peer) {
      receive([&] { return box_from(peer).take(0, 1, count, packs) ? 0 : only(peer); });
      if (!failed_) memcpy(static_cast<void*>(&notes[peer]), packs.data(), sizeof(Note));
    });
    part();
  }

 private:
  WEFT_OUT_OF_LINE static void wipe_boxes(Team team, int index, const Peers& peers,
                                          std::uint32_t use) {
    const Index offset = peers.mailboxes.box_offset(index, use, peers.rank);
    WEFT_NO_UNROLL
    for (int peer = 0; peer < peers.size; ++peer) {
      PacketBox(peers.segments[peer] + offset, use).wipe(team, peers.mailboxes.box_bytes);
    }
    team.sync();
  }

  [[nodiscard]] WEFT_DEVICE Counters& stored_counters() const {
    return *reinterpret_cast<Counters*>(peers_.home + Mailboxes::counters_offset(index_));
  }

  [[nodiscard]] WEFT_DEVICE std::uint64_t flag() const { return Flag::make(round(), signature_); }

  [[nodiscard]] WEFT_DEVICE Letter& letter(std::byte* mailbox, int sender) const {
    const Index offset = peers_.mailboxes.letter_offset(index_, round(), sender);
    return *reinterpret_cast<Letter*>(mailbox + offset);
  }

  [[nodiscard]] WEFT_DEVICE PacketBox box(std::byte* mailbox, int sender, std::uint32_t use) const {
    return {mailbox + peers_.mailboxes.box_offset(index_, use, sender), use};
  }

  /// Greetings fall to the last lanes, which a small message leaves with nothing else to do.
  [[nodiscard]] WEFT_DEVICE int first_greeted() const { return Team::lanes - 1 - team_.lane(); }

  template <class Fill>
  WEFT_DEVICE void signal(const Fill& fill) {
    finish_pushes(team_);
    settle();
    if (failed_) return;
    ++counters_.round;
    share_out(team_, peers_.size, [&](int peer) {
      if (peer == peers_.rank) return;
      Letter& sent = letter(mailboxes_[peer], peers_.rank);
      fill(peer, sent);
      store_release(&sent.flag, flag());
    });
  }

  template <class Read>
  WEFT_DEVICE void await_signals(const Read& read) {
    RankSet mine = 0;
    share_out(team_, peers_.size, [&](int peer) { mine |= only(peer); });
    await_letters(mine & ~only(peers_.rank));
    for_each_rank(failed_ ? 0 : mine, [&](int peer) { read(peer, letter(peers_.mailbox, peer)); });
    settle();
  }

  WEFT_DEVICE void await_letters(RankSet senders) {
    if (failed_ || senders == 0) return;
    failed_ = !wait(peers_, index_, flag(), [&] {
      Absences absent;
      for_each_rank(senders, [&](int peer) {
        absent.arrived(peer, load_acquire(&letter(peers_.mailbox, peer).flag), flag());
      });
      senders = absent.missing;
      return absent;
    });
  }

  Team team_;
  int index_;
  const Peers& peers_;
  std::byte* const* mailboxes_;
  std::uint32_t signature_ = 0;
  Counters counters_{};
  bool failed_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
