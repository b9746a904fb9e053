#pragma once

#include <cstdint>

#include "weft/device/channel.hpp"
#include "weft/device/far_put.hpp"
#include "weft/device/group.hpp"
#include "weft/device/muster.hpp"

namespace weft::device::inline WEFT_PLATFORM {

/// Has `rounds(channel)` use the block's channel to its neighbours. False if the rank has failed.
template <AnyBlock Block, class Rounds>
WEFT_DEVICE bool with_channel(const Block& block, const Rounds& rounds) {
  Channel channel(block.team(), block.block_index(), block.peers(), block.peers().segments);
  channel.open();
  channel.begin_call(block.job().exchange.signature);
  channel.settle();
  rounds(channel);
  channel.close();
  block.sync();
  return !channel.failed();
}

/// Waits until a count on this device has come so far. It may wrap.
template <AnyBlock Block>
WEFT_DEVICE void await_tally(const Block& block, const std::uint32_t& count, std::uint32_t wanted,
                             RankSet places) {
  const auto is_reached = [&] {
    return static_cast<std::int32_t>(load_on_device(&count) - wanted) >= 0;
  };
  if (block.lane() == 0) static_cast<void>(block.await(places, wanted, is_reached));
  block.sync();
}

/// Waits for all blocks of all ranks. Whatever any wrote or put before it has then landed. False
/// if the communicator has failed instead.
///
/// Ordering. A rank's blocks first meet each other, so that each can speak for all in its channel's
/// fenced round. A far rank's first note follows its puts, and its second says that it has had all
/// first notes: without that, a later put could overtake one from a third rank.
template <AnyBlock Block>
WEFT_DEVICE bool barrier(const Block& block) {
  const Peers& peers = block.peers();
  const Muster muster(block.team(), block.index(), block.count(), peers);
  Tally& tally = muster.tally();
  muster.count(tally.finished);
  // Only the first lane waits, and so needs the number.
  const std::uint32_t entered = block.lane() == 0 ? ++block.workspace().barriers : 0;
  await_tally(block, tally.finished, entered * block.count(), only(peers.rank));
  if constexpr (Block::reach == Reach::anywhere) {
    WEFT_NO_UNROLL
    for (unsigned half = 0; half < 2 && block.has_far_ranks(); ++half) {
      if (block.index() == 0) post_to_far_ranks(block, {.kind = PutNote::barrier, .value = half});
      await_tally(block, tally.delivered[half], entered * block.job().far_ranks,
                  block.other_places());
    }
  }
  return with_channel(block, [](auto& channel) { channel.exchange(); });
}

}  // namespace weft::device::inline WEFT_PLATFORM
