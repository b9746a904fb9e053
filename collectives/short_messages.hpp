#pragma once

#include <algorithm>
#include <span>

#include "collectives/link.hpp"

// The commonest group is a few short messages. Each then gets a crew of its own, which may block,
// and so needs no shared memory and no barrier. The peers cannot tell the difference.

namespace weft::device::inline WEFT_PLATFORM {

/// Whether each message, in a list that is sorted by queue, goes in packets and has a queue and a
/// crew to itself.
inline bool are_short(const MessageJob& job, std::span<const Message> messages, int crews) {
  const auto is_short = [&](const Message& message) {
    return message.counts == nullptr && job.striping.goes_in_packets(message.bytes);
  };
  return job.servers == 0 && std::ssize(messages) <= crews &&
         std::ranges::all_of(messages, is_short) &&
         std::ranges::adjacent_find(messages, {}, &Message::queue) == messages.end();
}

template <LaneTeam Team>
WEFT_DEVICE void run_short_messages(Team team, const Queue::Context& context) {
  const Peers& peers = context.job.peers;
  const Crew<Team> crew(team);
  const int number = team.lane() / Crew<Team>::lanes;
  if (number >= context.job.first_of_queue[2UL * peers.size]) return;
  const bool failed_before = has_failed(peers);
  Queue queue;
  queue.open(context, context.messages[number].queue());
  if (!queue.busy()) return;

  Move move{};
  bool good = !failed_before && wait(peers, context.team, queue.awaited(), [&] {
    Absences absent;
    move = queue.look(context, absent);
    return absent;
  });
  if (queue.must_wipe_before(move)) queue.wipe_box(crew, context);
  sync_crew();
  WEFT_NO_UNROLL
  for (int run = 0; good && run * packet_run_bytes<Crew<Team>> < move.bytes; ++run) {
    good = queue.move_packets(crew, context, move, run);
  }
  sync_crew();
  if (!good) return hold_stream(peers.home, peers.status);
  if (crew.lane() == 0) queue.finish(context, move);
}

}  // namespace weft::device::inline WEFT_PLATFORM
