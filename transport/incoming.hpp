#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "transport/stream_socket.hpp"

namespace weft {

enum class Arrival { partial, whole, hung_up };

/// Messages of one fixed size, as they come in pieces. No length is ever read from a sender.
template <class Message>
class Incoming {
 public:
  /// `source(room)` fills the start of `room` and returns how much; or nothing, at the end.
  template <class Source>
  Arrival read_from(const Source& source) {
    const auto room = std::as_writable_bytes(std::span(&message_, 1)).subspan(heard_);
    const std::optional<std::size_t> more = source(room);
    if (!more) return Arrival::hung_up;
    heard_ = (heard_ + *more) % sizeof(Message);
    return *more == room.size() ? Arrival::whole : Arrival::partial;
  }

  /// Does not wait.
  Arrival read(const Descriptor& socket) {
    return read_from([&](auto room) { return stream_socket::receive_some(socket, room); });
  }

  /// Once it is whole, and until the next read.
  [[nodiscard]] const Message& message() const { return message_; }

 private:
  Message message_{};
  std::size_t heard_ = 0;
};

}  // namespace weft
