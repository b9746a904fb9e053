#include "tests/support/messages.hpp"

#include <algorithm>

#include "tests/support/pattern.hpp"
#include "tests/support/world.hpp"

namespace test {

Messages::Messages(weft::Communicator& comm, std::vector<Message> list, Home send_home,
                   Home recv_home)
    : comm_(comm),
      list_(std::move(list)),
      send_(make_end(&Message::from, &Message::send_shift, send_home)),
      recv_(make_end(&Message::to, &Message::recv_shift, recv_home)) {
  refill();
}

Messages::End Messages::make_end(int Message::* rank, Index Message::* shift, Home home) const {
  std::vector<Index> starts;
  std::vector<Index> used(comm_.size());
  for (const Message& message : list_) {
    Index& end = used.at(message.*rank);
    starts.push_back(end + message.*shift);
    end = weft::round_up<Index>(starts.back() + message.count * size_of(message.type) + 1, 64);
  }
  return {rank, starts, Guarded(comm_, used[comm_.rank()], home, 0, std::ranges::max(used))};
}

void Messages::write(End& end) const {
  for (std::size_t i = 0; i < list_.size(); ++i) {
    const Message& message = list_[i];
    if (message.*end.rank != comm_.rank()) continue;
    bit_pattern(message.type, message.count, hash(call_, i))
        .write({0, message.count}, end.memory, end.starts[i]);
  }
}

void Messages::refill() {
  call_ = next_call();
  write(send_);
  recv_.memory.poison();
  for (const End* end : {&send_, &recv_}) end->memory.upload();
}

void Messages::send(std::size_t index, weft::Stream stream) {
  const Message& m = list_.at(index);
  if (m.from != comm_.rank()) return;
  weft::send(send_.memory.data() + send_.starts[index], m.count, m.type, m.to, comm_, stream);
}

void Messages::recv(std::size_t index, weft::Stream stream) {
  const Message& m = list_.at(index);
  if (m.to != comm_.rank()) return;
  weft::recv(recv_.memory.data() + recv_.starts[index], m.count, m.type, m.from, comm_, stream);
}

void Messages::enqueue_one_by_one(weft::Stream stream) {
  for (std::size_t i = 0; i < list_.size(); ++i) {
    send(i, stream);
    recv(i, stream);
  }
}

void Messages::enqueue(weft::Stream stream) {
  const bool sends_first = (call_ + comm_.rank()) % 3 != 0;
  weft::group([&] {
    for (const bool sending : {sends_first, !sends_first}) {
      for (std::size_t i = 0; i < list_.size(); ++i) sending ? send(i, stream) : recv(i, stream);
    }
  });
}

testing::AssertionResult Messages::is_exact(weft::Stream stream) {
  write(recv_);
  auto verdict = recv_.memory.matches(stream);
  return verdict ? send_.memory.matches(stream) << " in what was sent" : verdict;
}

std::vector<Message> ring(int ranks, Index count) {
  std::vector<Message> list(ranks);
  for (int from = 0; from < ranks; ++from) list[from] = {from, (from + 1) % ranks, count};
  return list;
}

}  // namespace test
