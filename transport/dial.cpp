#include "transport/dial.hpp"

#include <algorithm>
#include <cerrno>

namespace weft {

namespace {

constexpr std::size_t most_at_once = 64;
constexpr int pause_ms = 10;

}  // namespace

Dial::Dial(const Door::Card& card, bool is_neighbour, const Door::Inquiry& inquiry)
    : card_(&card), is_neighbour_(is_neighbour), inquiry_(inquiry) {
  inquiry_.password = card.password;
}

void Dial::complete(std::span<Dial> dials, std::chrono::milliseconds patience) {
  std::vector<Dial*> open;
  for (auto next = dials.begin(); next != dials.end() || !open.empty();) {
    for (; next != dials.end() && open.size() < most_at_once; ++next) {
      open.emplace_back(&*next)->begin(patience);
    }
    std::erase_if(open, [](Dial* dial) { return dial->advance(); });
    std::vector<pollfd> polls;
    for (const Dial* dial : open) {
      for (const Attempt& attempt : dial->attempts_) {
        const short awaited = attempt.has_spoken ? POLLIN : POLLOUT;
        polls.push_back({attempt.socket.number(), awaited, 0});
      }
    }
    if (!open.empty()) poll(polls.data(), polls.size(), pause_ms);
  }
}

void Dial::begin(std::chrono::milliseconds patience) {
  deadline_ = deadline_after(patience);
  for (const stream_socket::Address& address :
       is_neighbour_ ? std::span(&card_->local, 1)
                     : std::span(card_->remote.data(), card_->remote_count)) {
    attempts_.push_back({&address});
  }
}

bool Dial::advance() {
  // Read before the last look, in case this very process is held up in between.
  const bool is_late = Deadline::clock::now() >= deadline_;
  for (Attempt& attempt : attempts_) {
    if (!attempt.is_refused && answer_.outcome == Answer::silent) advance(attempt);
  }
  if (!attempts_.empty() && std::ranges::all_of(attempts_, &Attempt::is_refused)) {
    answer_.outcome = Answer::gone;
  }
  if (answer_.outcome == Answer::silent && !is_late && !attempts_.empty()) return false;
  attempts_.clear();
  return true;
}

void Dial::advance(Attempt& attempt) {
  if (!attempt.socket.valid()) {
    if (Deadline::clock::now() < attempt.next_try) return;
    attempt.socket = stream_socket::begin_connecting(*attempt.address);
    if (!attempt.socket.valid()) return give_up(attempt, errno == ECONNREFUSED);
    // Once a rank has gone, another user may take its name.
    if (is_neighbour_ && !unix_socket::is_of_this_user(attempt.socket)) {
      return give_up(attempt, true);
    }
  }
  if (!attempt.has_spoken) return speak(attempt);
  const Arrival arrival = attempt.response.read(attempt.socket);
  if (arrival == Arrival::hung_up) give_up(attempt, false);
  if (arrival != Arrival::whole) return;
  if (attempt.response.message().countersign != card_->countersign) return give_up(attempt, true);
  answer_ = {Answer::given, attempt.response.message().report};
  if (inquiry_.stays) line_ = std::move(attempt.socket);
}

void Dial::speak(Attempt& attempt) const {
  pollfd connected{attempt.socket.number(), POLLOUT, 0};
  if (poll(&connected, 1, 0) <= 0) return;
  attempt.has_spoken =
      stream_socket::send(attempt.socket, std::as_bytes(std::span(&inquiry_, 1)), {});
  if (!attempt.has_spoken) give_up(attempt, errno == ECONNREFUSED);
}

// Only a refusal proves that nobody is there; after anything else, it tries again.
void Dial::give_up(Attempt& attempt, bool is_refused) {
  attempt = {.address = attempt.address,
             .is_refused = is_refused,
             .next_try = deadline_after(std::chrono::milliseconds(pause_ms))};
}

}  // namespace weft
