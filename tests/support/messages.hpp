#pragma once

#include <vector>

#include "tests/support/guarded.hpp"

namespace test {

struct Message {
  int from;
  int to;
  Index count;
  weft::Type type = weft::Type::fp32;
  Index send_shift = 0;  ///< In bytes.
  Index recv_shift = 0;
};

/// The buffers and data of some messages. Making it is collective, and all ranks pass one list.
class Messages {
 public:
  Messages(weft::Communicator& comm, std::vector<Message> list, Home send_home = Home::mixed,
           Home recv_home = Home::mixed);

  /// Gives the messages new data, and poisons where they arrive.
  void refill();
  /// Each does nothing on a rank that is not that end of the message.
  void send(std::size_t index, weft::Stream stream = {});
  void recv(std::size_t index, weft::Stream stream = {});
  /// In the list's order and in no group, which cannot work for a rank's message to itself.
  void enqueue_one_by_one(weft::Stream stream = {});
  /// As a group. Ranks differ in whether their sends or their receives come first.
  void enqueue(weft::Stream stream = {});
  [[nodiscard]] testing::AssertionResult is_exact(weft::Stream stream = {});

 private:
  /// One end of every message.
  struct End {
    int Message::* rank;
    std::vector<Index> starts;
    Guarded memory;
  };

  [[nodiscard]] End make_end(int Message::* rank, Index Message::* shift, Home home) const;
  void write(End& end) const;

  weft::Communicator& comm_;
  std::vector<Message> list_;
  End send_, recv_;
  int call_ = 0;
};

/// From each rank to the next.
std::vector<Message> ring(int ranks, Index count);

}  // namespace test
