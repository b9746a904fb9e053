#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/device/peers.hpp"
#include "weft/device/platform.hpp"
#include "weft/device/wait.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Joins a team with the team of the same number on every other rank. Teams of one rank never
/// wait for each other, so a kernel finishes however few of its blocks are resident.
///
/// A channel advances in rounds. In each, a team fills its `outgoing` slots, calls `exchange`, and
/// may read its `incoming` slots until its next `exchange`. The round number lives on the device,
/// so a replayed graph carries on from it, and is only compared for equality, so it may wrap.
///
/// Ordering. The barrier that opens `exchange` puts every lane's earlier loads and stores before
/// the release of each flag; the one that closes it puts every later access after the acquire of
/// each flag. So whatever any team did before a round precedes whatever any team does after it.
/// That also makes each flag a credit: slots and letters alternate between two sets, a sender
/// refills round n's set only after round n + 1, and a receiver has finished with it before.
template <LaneTeam Team>
class Channel {
 public:
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<std::byte*, max_ranks> mailboxes;
  };

  WEFT_DEVICE Channel(Team team, int index, const Peers& peers, std::uint32_t signature,
                      Shared& shared)
      : team_(team), index_(index), peers_(peers), signature_(signature), shared_(shared) {}

  WEFT_DEVICE void open() {
    std::byte* const own = peers_.segments[peers_.rank];
    share_out(team_, peers_.size,
              [&](int peer) { shared_.mailboxes[peer] = peers_.segments[peer]; });
    round_ = *word(own, Mailboxes::round_offset(index_));
    failed_ = team_.any(load_relaxed(word(own, Mailboxes::failed_offset())) != 0);
  }

  /// After a failure nothing more is sent or awaited, and slots hold nothing of use.
  [[nodiscard]] WEFT_DEVICE bool failed() const { return failed_; }

  [[nodiscard]] WEFT_DEVICE std::byte* outgoing(int peer) const {
    return shared_.mailboxes[peer] + peers_.mailboxes.slot_offset(index_, round_ + 1, peers_.rank);
  }

  [[nodiscard]] WEFT_DEVICE std::byte* incoming(int peer) const {
    return shared_.mailboxes[peers_.rank] + peers_.mailboxes.slot_offset(index_, round_, peer);
  }

  /// A round in which each rank, this one too, is also sent `write(peer)`. One lane calls
  /// `read(peer, note)` for each note that arrives.
  template <class Write, class Read>
  WEFT_DEVICE void exchange(const Write& write, const Read& read) {
    using Note = decltype(write(0));
    static_assert(sizeof(Note) <= sizeof(Letter::note) && std::is_trivially_copyable_v<Note>);
    constexpr bool has_content = !std::is_empty_v<Note>;
    if (failed_) return;

    const std::uint64_t flag = Flag::make(++round_, signature_);
    team_.sync();
    RankSet others = 0;
    share_out(team_, peers_.size, [&](int peer) {
      if (peer == peers_.rank) return read(peer, write(peer));
      others |= RankSet{1} << peer;
      Letter& sent = letter(peer, peers_.rank);
      if constexpr (has_content) *reinterpret_cast<Note*>(sent.note.data()) = write(peer);
      store_release(&sent.flag, flag);
    });
    const auto flag_of = [&](int peer) { return &letter(peers_.rank, peer).flag; };
    const bool lost = !wait(others, flag_of, flag, peers_, index_);
    for_each_rank(has_content && !lost ? others : 0, [&](int peer) {
      read(peer, *reinterpret_cast<const Note*>(letter(peers_.rank, peer).note.data()));
    });
    failed_ = team_.any(lost);
  }

  WEFT_DEVICE void exchange() {
    struct Nothing {};
    exchange([](int) { return Nothing{}; }, [](int, Nothing) {});
  }

  /// Ends the team's part in the call. Of the teams that failed, the first holds the stream.
  WEFT_DEVICE void close() {
    if (team_.lane() != 0) return;
    std::byte* const own = shared_.mailboxes[peers_.rank];
    *word(own, Mailboxes::round_offset(index_)) = round_;
    if (failed_ && exchange_relaxed(word(own, Mailboxes::failed_offset()), 1U) == 0) {
      hold_stream(peers_.status);
    }
  }

 private:
  WEFT_DEVICE static std::uint32_t* word(std::byte* mailbox, Index offset) {
    return reinterpret_cast<std::uint32_t*>(mailbox + offset);
  }

  [[nodiscard]] WEFT_DEVICE Letter& letter(int receiver, int sender) const {
    const Index offset = peers_.mailboxes.letter_offset(index_, round_, sender);
    return *reinterpret_cast<Letter*>(shared_.mailboxes[receiver] + offset);
  }

  Team team_;
  int index_;
  const Peers& peers_;
  std::uint32_t signature_;
  Shared& shared_;
  std::uint32_t round_ = 0;
  bool failed_ = false;
};

}  // namespace weft::device::inline WEFT_PLATFORM
