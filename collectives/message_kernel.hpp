#pragma once

#include <algorithm>
#include <array>

#include "collectives/errands.hpp"
#include "collectives/link.hpp"
#include "collectives/pieces.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// A team's part in a group's sends and receives. It moves whatever is ready, and waits only if
/// nothing is, so no message holds up another. If it `Serves`, it also runs the proxy's errands.
template <LaneTeam Team, bool Serves>
class MessageExchange {
 public:
  /// Lives in the team's shared memory.
  struct Shared {
    std::array<Queue, 2 * max_ranks> queues;
    std::array<Move, 2 * max_ranks> moves;
    Errands errands;
    Move errand;
  };

  WEFT_DEVICE MessageExchange(Team team, const Queue::Context& context, Shared& shared)
      : team_(team), crew_(team), context_(context), peers_(context.job.peers), shared_(shared) {}

  WEFT_DEVICE void run() {
    bool failed = has_failed(peers_);
    share_out(team_, queues(), [&](int i) { shared_.queues[i].open(context_, i); });
    if (is_server()) shared_.errands.open(context_.job, context_.team);
    failed = team_.any(failed);
    while (!failed && team_.any(has_work())) failed = !step();
    if (failed && team_.lane() == 0) hold_stream(peers_.home, peers_.status);
  }

 private:
  /// What a crew copies at a time.
  static constexpr int piece_bytes = Team::lanes == 1 ? 1 << 30 : 4 << 10;

  [[nodiscard]] WEFT_DEVICE int queues() const { return 2 * peers_.size; }

  /// The lane that waits for this rank's own queues, and so shows the watchdog such a wait.
  [[nodiscard]] WEFT_DEVICE bool is_server() const {
    return Serves && team_.lane() == (2 * peers_.rank + inward) % Team::lanes;
  }

  [[nodiscard]] WEFT_DEVICE bool has_work() const {
    bool busy = is_server() && shared_.errands.busy();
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
    if (any_move(
            [&](const Move& move, int i) { return shared_.queues[i].must_wipe_before(move); })) {
      wipe_boxes_that_are_due();
    }
    const bool copies =
        any_move([](const Move& move, int) { return !move.in_packets() && move.bytes > 0; });
    const bool complete = move_all_packets();
    if (copies) copy_all();
    if (Serves && shared_.errand.bytes > 0) copy(shared_.errand, false);
    if (team_.any(!complete)) return false;
    if (is_server()) shared_.errands.finish(shared_.errand);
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
      if (is_server()) {
        shared_.errand = shared_.errands.look(context_.job, absent);
        ready |= shared_.errand.kind != Move::none;
      }
      return absent;
    };
    // Both directions show the watchdog the same flag, or it would take each change for progress.
    const auto awaited = [&](RankSet missing) {
      if (missing == 0) return std::uint64_t{0};
      if (Serves && lowest_bit(missing) == peers_.rank) {
        return shared_.errands.awaited(context_.job);
      }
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

  WEFT_DEVICE void wipe_boxes_that_are_due() {
    WEFT_NO_UNROLL
    for (int i = 0; i < queues(); ++i) {
      if (shared_.queues[i].must_wipe_before(shared_.moves[i]))
        shared_.queues[i].wipe_box(team_, context_);
    }
    team_.sync();
  }

  /// Says whether this lane's packets all came.
  WEFT_DEVICE bool move_all_packets() {
    const int runs =
        ceil_div(context_.job.striping.most_packet_bytes, packet_run_bytes<Crew<Team>>);
    bool complete = true;
    crew_.deal(runs, queues(), [&](int run, int i) WEFT_INLINED {
      const Move& move = shared_.moves[i];
      if (!move.in_packets() || run * packet_run_bytes<Crew<Team>> >= move.bytes) return;
      complete = complete && shared_.queues[i].move_packets(crew_, context_, move, run);
    });
    return complete;
  }

  WEFT_DEVICE void copy_all() {
    WEFT_NO_UNROLL
    for (int turn = 0; turn < queues(); ++turn) {
      const int i = 2 * peers_.after(turn / 2 + 1) + turn % 2;
      const Move& move = shared_.moves[i];
      if (move.kind == Move::none || move.in_packets() || move.from == move.to) continue;
      copy(move, i % 2 == outward ? streams_into_slots(move.bytes) : shared_.queues[i].is_long());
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

  Team team_;
  Crew<Team> crew_;
  const Queue::Context& context_;
  const Peers& peers_;
  Shared& shared_;
};

}  // namespace weft::device::inline WEFT_PLATFORM
