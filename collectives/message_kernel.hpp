#pragma once

#include <algorithm>
#include <array>

#include "collectives/link.hpp"
#include "weft/device/rows.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A team's part in a group's sends and receives. It moves whatever is ready, and waits only if
/// nothing is, so no message holds up another.
template <LaneTeam Team>
class MessageExchange {
 public:
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<Queue, 2 * max_ranks> queues;
    std::array<Move, 2 * max_ranks> moves;
  };

  WEFT_DEVICE MessageExchange(Team team, const Queue::Context& context, Shared& shared)
      : team_(team), crew_(team), context_(context), peers_(context.job.peers), shared_(shared) {}

  WEFT_DEVICE void run() {
    bool failed = has_failed(peers_);
    share_out(team_, queues(), [&](int i) { shared_.queues[i].open(context_, i); });
    failed = team_.any(failed);
    while (!failed && team_.any(has_work())) failed = !step();
    if (failed && team_.lane() == 0) hold_stream(peers_);
  }

 private:
  /// What a crew copies at a time.
  static constexpr int piece_bytes = Team::lanes == 1 ? 1 << 30 : 4 << 10;
  static constexpr int packet_batch = std::min(Team::copy_batch, 4);

  [[nodiscard]] WEFT_DEVICE int queues() const { return 2 * peers_.size; }

  [[nodiscard]] WEFT_DEVICE bool has_work() const {
    bool busy = false;
    share_out(team_, queues(), [&](int i) { busy |= shared_.queues[i].busy(); });
    return busy;
  }

  /// Makes the moves that are ready, and says whether the team may go on.
  WEFT_DEVICE bool step() {
    if (!await_moves()) return false;
    wipe_boxes_that_are_due();
    if (team_.any(!make_moves())) return false;
    share_out(team_, queues(), [&](int i) {
      if (shared_.moves[i].kind != Move::none) shared_.queues[i].finish(context_, shared_.moves[i]);
    });
    return true;
  }

  /// Fills in the moves once there is one. Says whether that came about.
  WEFT_DEVICE bool await_moves() {
    bool ready = false;
    const auto look = [&] {
      Absences absent;
      share_out(team_, queues(), [&](int i) {
        const Queue& queue = shared_.queues[i];
        shared_.moves[i] = queue.busy() ? queue.look(context_, absent) : Move{};
        ready |= shared_.moves[i].kind != Move::none;
      });
      return absent;
    };
    // Both directions show the watchdog the same flag, or it would take each change for progress.
    const auto awaited = [&](int peer) {
      const Queue& incoming = shared_.queues[2 * peer + inward];
      return (incoming.busy() ? incoming : shared_.queues[2 * peer + outward]).awaited();
    };
    Vigil vigil(peers_, context_.team);
    do {
      vigil.keep(look, awaited);
    } while (!team_.any(ready || vigil.failed()));
    return !team_.any(!vigil.end());
  }

  /// Whatever a part is made of, the box of its parity is free while it is sent.
  WEFT_DEVICE void wipe_boxes_that_are_due() {
    WEFT_NO_UNROLL
    for (int i = outward; i < queues(); i += 2) {
      const Move& move = shared_.moves[i];
      if (move.kind == Move::none || !PacketBox::is_due_for_wiping(move.part)) continue;
      PacketBox(shared_.queues[i].outgoing_box(context_), move.part)
          .wipe(team_, peers_.mailboxes.link_box_bytes);
      team_.sync();
    }
  }

  /// Says whether this lane's packets all came.
  WEFT_DEVICE bool make_moves() {
    bool complete = true;
    WEFT_NO_UNROLL
    for (int turn = 0; turn < queues(); ++turn) {
      const int i = 2 * peers_.after(turn / 2 + 1) + turn % 2;
      const Move& move = shared_.moves[i];
      if (move.kind == Move::none || move.from == move.to) continue;
      if (move.kind == Move::plain) {
        copy(move);
        continue;
      }
      constexpr int run = Crew<Team>::lanes * packet_batch;
      crew_.deal(ceil_div(static_cast<int>(move.bytes), run * pack_bytes),
                 [&](int k) { complete = complete && move_packets(i, k * run + crew_.lane()); });
    }
    return complete;
  }

  WEFT_DEVICE void copy(const Move& move) {
    crew_.deal(ceil_div<Index>(move.bytes, piece_bytes), [&](Index k) {
      const Index start = k * piece_bytes;
      const Extent extent{1, static_cast<int>(std::min<Index>(piece_bytes, move.bytes - start))};
      copy_rows(crew_, {const_cast<std::byte*>(move.from) + start, 0}, extent,
                {move.to + start, 0});
    });
  }

  WEFT_DEVICE bool move_packets(int queue, int first) const {
    const Move move = shared_.moves[queue];
    std::array<Pack, packet_batch> packs{};
    const auto for_each_pack = [&](const auto& visit) {
      WEFT_UNROLL
      for (int i = 0; i < packet_batch; ++i) {
        const int position = first + i * Crew<Team>::lanes;
        const int byte = position * pack_bytes;
        if (byte < move.bytes) visit(packs[i], position, byte, static_cast<int>(move.bytes) - byte);
      }
    };
    if (move.kind == Move::into_packets) {
      const PacketBox box(move.to, move.part);
      for_each_pack(
          [&](Pack& pack, int, int byte, int left) { pack = load_part(move.from + byte, left); });
      for_each_pack([&](const Pack& pack, int position, int, int) { box.store(position, pack); });
      return true;
    }
    const PacketBox box(const_cast<std::byte*>(move.from), move.part);
    const bool arrived = wait(peers_, context_.team, shared_.queues[queue].awaited(), [&] {
      bool all = true;
      for_each_pack([&](Pack& pack, int position, int, int) { all &= box.load(position, pack); });
      return Absences{all ? 0 : only(queue / 2)};
    });
    for_each_pack(
        [&](const Pack& pack, int, int byte, int left) { store_part(move.to + byte, pack, left); });
    return arrived;
  }

  Team team_;
  Crew<Team> crew_;
  const Queue::Context& context_;
  const Peers& peers_;
  Shared& shared_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
