#include "weft/messages.hpp"

#include <cstdint>
#include <vector>

#include "collectives/arguments.hpp"
#include "collectives/submit.hpp"

namespace weft {

namespace {

Message message_of(std::string_view name, const void* data, Index bytes, const Arguments& check) {
  Message message{};
  message.data = static_cast<std::byte*>(const_cast<void*>(data));
  message.bytes = bytes;
  message.heap = check.memory(name, {data, 0, bytes});
  return message;
}

Message addressed(Message message, int peer, Direction direction, std::uint32_t signature) {
  message.peer = peer;
  message.direction = direction;
  message.signature = signature;
  return message;
}

void transfer(Direction direction, const void* data, std::size_t count, Type type, int peer,
              Communicator& comm, Stream stream) {
  detail::State& state = comm.state();
  const detail::Turn turn(state);
  const Arguments check(direction == outward ? "send" : "recv", state);
  check.rank("peer", peer);
  const Message plain = message_of("data", data, check.bytes_of("count", count, type), check);
  const Call call{.name = "send/recv",
                  .type = type,
                  .shape = {1, static_cast<Index>(count)},
                  .is_pairwise = true};
  const Message message = addressed(plain, peer, direction, state.watchdog->record(call));
  submit(state, {&message, 1}, stream);
}

/// The arguments of an uneven collective, as messages that lack only their peers.
class Uneven {
 public:
  Uneven(std::string_view name, Type type, detail::State& state)
      : state_(state), check_(name, state), call_{.name = name, .type = type, .is_pairwise = true} {
    unit_ = check_.bytes_of("an element", 1, type);
  }

  /// A message for each block.
  [[nodiscard]] std::vector<Message> blocks_of(std::string_view buffer, const void* data,
                                               std::string_view name, const Blocks& blocks) const {
    const std::size_t ranks = state_.size();
    check_.require(blocks.counts.size() == ranks, name, " has ", blocks.counts.size(),
                   " counts; expected one for each of ", ranks, " ranks");
    check_.require(blocks.offsets.empty() || blocks.offsets.size() == ranks, name, " has ",
                   blocks.offsets.size(), " offsets; expected none, or one for each of ", ranks,
                   " ranks");
    return blocks.on_device ? found_later(buffer, data, name, blocks)
                            : found_now(buffer, data, name, blocks);
  }

  /// The whole of `data`, as long as `like` is.
  [[nodiscard]] Message alone(std::string_view buffer, const void* data, Message like) const {
    const Message start = message_of(buffer, data, like.counts != nullptr ? 1 : like.bytes, check_);
    like.data = start.data;
    like.heap = start.heap;
    like.offsets = nullptr;
    like.data_is_start = true;
    return like;
  }

  /// A block may be sent from where it is received only if `in_place` allows it.
  void submit_all(const std::vector<Message>& sends, const std::vector<Message>& receives,
                  bool in_place, Stream stream) const {
    const int rank = state_.rank();
    const std::uint32_t signature = state_.watchdog->record(call_);
    const auto span = [](const Message& one) { return Span{one.data, 0, one.bytes}; };
    std::vector<Message> all;
    all.reserve(2 * sends.size());
    for (int peer = 0; peer < state_.size(); ++peer) {
      const Span landing = span(receives[peer]);
      for (int other = 0; other < state_.size(); ++other) {
        const bool same = in_place && peer == rank && sends[other].data == landing.pointer;
        check_.require(same || !landing.overlaps(span(sends[other])), "send and recv overlap");
        check_.require(other == peer || !landing.overlaps(span(receives[other])), "blocks ", peer,
                       " and ", other, " of recv overlap");
      }
      all.push_back(addressed(sends[peer], peer, outward, signature));
      all.push_back(addressed(receives[peer], peer, inward, signature));
    }
    submit(state_, all, stream);
  }

 private:
  [[nodiscard]] std::vector<Message> found_now(std::string_view buffer, const void* data,
                                               std::string_view name, const Blocks& blocks) const {
    std::vector<Range> ranges;
    ranges.reserve(blocks.counts.size());
    Index end = 0;
    for (std::size_t i = 0; i < blocks.counts.size(); ++i) {
      const Index bytes = check_.bytes_of(name, blocks.counts[i], call_.type);
      const Index first =
          blocks.offsets.empty() ? end : check_.bytes_of(name, blocks.offsets[i], call_.type);
      ranges.push_back({bytes > 0 ? first : 0, bytes});
      if (bytes > 0) end = std::max(end, first + bytes);
    }
    std::vector<Message> messages(ranges.size(), message_of(buffer, data, end, check_));
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      messages[i].data += ranges[i].first;
      messages[i].heap.offset += ranges[i].first;
      messages[i].bytes = ranges[i].count;
    }
    return messages;
  }

  [[nodiscard]] std::vector<Message> found_later(std::string_view buffer, const void* data,
                                                 std::string_view name,
                                                 const Blocks& blocks) const {
    for (const auto& numbers : {blocks.counts, blocks.offsets}) {
      check_.memory(name, {numbers.data(), 0, static_cast<Index>(numbers.size_bytes())});
    }
    Message message = message_of(buffer, data, 1, check_);
    message.bytes = 0;
    message.counts = blocks.counts.data();
    message.offsets = blocks.offsets.empty() ? nullptr : blocks.offsets.data();
    message.element_bytes = unit_;
    std::vector<Message> messages(blocks.counts.size(), message);
    for (std::size_t i = 0; i < messages.size(); ++i) messages[i].block = i;
    return messages;
  }

  detail::State& state_;
  Arguments check_;
  Call call_;
  Index unit_ = 0;
};

}  // namespace

void send(const void* data, std::size_t count, Type type, int peer, Communicator& comm,
          Stream stream) {
  transfer(outward, data, count, type, peer, comm, stream);
}

void recv(void* data, std::size_t count, Type type, int peer, Communicator& comm, Stream stream) {
  transfer(inward, data, count, type, peer, comm, stream);
}

void all_to_all_v(const void* send, const Blocks& send_blocks, void* recv,
                  const Blocks& recv_blocks, Type type, Communicator& comm, Stream stream) {
  const detail::Turn turn(comm.state());
  const Uneven call("all_to_all_v", type, comm.state());
  const auto sends = call.blocks_of("send", send, "send_blocks", send_blocks);
  call.submit_all(sends, call.blocks_of("recv", recv, "recv_blocks", recv_blocks), false, stream);
}

void all_gather_v(const void* send, void* recv, const Blocks& blocks, Type type, Communicator& comm,
                  Stream stream) {
  const detail::Turn turn(comm.state());
  const Uneven call("all_gather_v", type, comm.state());
  const auto receives = call.blocks_of("recv", recv, "blocks", blocks);
  const std::vector sends(receives.size(), call.alone("send", send, receives[comm.rank()]));
  call.submit_all(sends, receives, true, stream);
}

}  // namespace weft
