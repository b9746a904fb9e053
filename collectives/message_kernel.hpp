#pragma once

#include <algorithm>
#include <array>

#include "collectives/link.hpp"
#include "collectives/pieces.hpp"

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
    if (failed && team_.lane() == 0) hold_stream(peers_.mailbox, peers_.status);
  }

 private:
  /// What a crew copies at a time.
  static constexpr int piece_bytes = Team::lanes == 1 ? 1 << 30 : 4 << 10;
  static constexpr int packet_batch = std::min(Team::copy_batch, 2);

  [[nodiscard]] WEFT_DEVICE int queues() const { return 2 * peers_.size; }

  [[nodiscard]] WEFT_DEVICE bool has_work() const {
    bool busy = false;
    share_out(team_, queues(), [&](int i) { busy |= shared_.queues[i].busy(); });
    return busy;
  }

  template <class Holds>
  [[nodiscard]] WEFT_DEVICE bool any_move(const Holds& holds) const {
    bool found = false;
    share_out(team_, queues(), [&](int i) {
      found |= shared_.moves[i].kind != Move::none && holds(shared_.moves[i], i);
    });
    return team_.any(found);
  }

  /// Makes the moves that are ready, and says whether the team may go on.
  WEFT_DEVICE bool step() {
    if (!await_moves()) return false;
    if (any_move([](const Move& move, int i) {
          return i % 2 == outward && PacketBox::is_due_for_wiping(move.part);
        })) {
      wipe_boxes_that_are_due();
    }
    const bool copies =
        any_move([](const Move& move, int) { return !move.in_packets() && move.bytes > 0; });
    const bool complete = move_all_packets();
    if (copies) copy_all();
    if (team_.any(!complete)) return false;
    bool good = true;
    share_out(team_, queues(), [&](int i) {
      const Move& move = shared_.moves[i];
      good = good && shared_.queues[i].is_good(context_, move);
      if (good && move.kind != Move::none) shared_.queues[i].finish(context_, move);
    });
    return !team_.any(!good);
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
    const auto awaited = [&](RankSet missing) {
      if (missing == 0) return std::uint64_t{0};
      const int first = 2 * lowest_bit(missing);
      return shared_.queues[first + (shared_.queues[first + inward].busy() ? inward : outward)]
          .awaited();
    };
    Vigil vigil(peers_, context_.team);
    do {
      const Absences absent = look();
      vigil.keep(absent, [&] { return awaited(absent.missing); });
    } while (!team_.any(ready || vigil.failed()));
    if (!vigil.failed()) vigil.keep({}, [&] { return awaited(0); });
    return !team_.any(vigil.failed());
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
  WEFT_DEVICE bool move_all_packets() {
    constexpr int run = Crew<Team>::lanes * packet_batch;
    const int runs = ceil_div(context_.job.striping.most_packet_bytes, run * pack_bytes);
    bool complete = true;
    crew_.deal(runs, queues(), [&](int k, int i) WEFT_INLINED {
      const Move& move = shared_.moves[i];
      if (move.in_packets() && k * run * pack_bytes < move.bytes)
        complete = complete && move_packets(i, k * run + crew_.lane());
    });
    return complete;
  }

  WEFT_DEVICE void copy_all() {
    WEFT_NO_UNROLL
    for (int turn = 0; turn < queues(); ++turn) {
      const int i = 2 * peers_.after(turn / 2 + 1) + turn % 2;
      const Move& move = shared_.moves[i];
      if (move.kind == Move::none || move.in_packets() || move.from == move.to) continue;
      copy(move, i % 2 == outward ? streams_into_slots : shared_.queues[i].is_long());
    }
    finish_streaming();
  }

  WEFT_DEVICE void copy(const Move& move, bool streams) {
    const Place to{move.to, 0, 0, streams ? 1 : 0};
    const bool aligned = Rows{move.from, 0}.aligned() && Rows{move.to, 0}.aligned();
    crew_.deal(1, ceil_div<Index>(move.bytes, piece_bytes), [&](int, Index k) {
      const Index start = k * piece_bytes;
      const Extent extent{1, static_cast<int>(std::min<Index>(piece_bytes, move.bytes - start))};
      copy_piece(crew_, {move.from + start, 0}, extent, {&to, 1, {start, 0, 0}}, aligned);
    });
  }

  WEFT_DEVICE bool move_packets(int queue, int first) const {
    constexpr int step = Crew<Team>::lanes;
    const Move move = shared_.moves[queue];
    const bool sends = move.kind == Move::into_packets;
    const PacketBox box(sends ? move.to : move.from, move.part);
    std::array<Part, packet_batch> parts;
    int count = 0;
    WEFT_UNROLL
    for (int i = 0; i < packet_batch; ++i) {
      const int byte = (first + i * step) * pack_bytes;
      parts[i] = {(sends ? move.from : move.to) + byte,
                  std::clamp(static_cast<int>(move.bytes) - byte, 0, int{pack_bytes})};
      count += parts[i].bytes > 0 ? 1 : 0;
    }
    std::array<Pack, packet_batch> packs{};
    if (sends) {
      packs = load_parts(parts);
      WEFT_UNROLL
      for (int i = 0; i < packet_batch; ++i) {
        if (i < count) box.store(first + i * step, packs[i]);
      }
      return true;
    }
    const bool arrived = wait(peers_, context_.team, shared_.queues[queue].awaited(), [&] {
      return Absences{box.take(first, step, count, packs) ? 0 : only(queue / 2)};
    });
    store_parts(parts, packs);
    return arrived;
  }

  Team team_;
  Crew<Team> crew_;
  const Queue::Context& context_;
  const Peers& peers_;
  Shared& shared_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
