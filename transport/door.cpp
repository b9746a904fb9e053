#include "transport/door.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "src/identity.hpp"
#include "src/log.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;

/// Silent strangers must not use up the process's descriptors; other callers queue meanwhile.
constexpr std::size_t most_callers = 64;
constexpr auto time_to_speak = 1s;
constexpr Deadline for_ever = Deadline::max();

}  // namespace

Door::Door(int ranks, const std::optional<std::string>& interfaces)
    : ranks_(ranks), bell_(check_system(eventfd(0, EFD_CLOEXEC), "opening an event")) {
  card_.password = random_bits<Invitation::Secret>();
  card_.countersign = random_bits<Invitation::Secret>();
  card_.local = Invitation{unix_socket::random_name(), {}, {}, {}}.local_address();
  std::vector<stream_socket::Address> remote;
  for (Descriptor& listener : listen_near_and_far(card_.local, interfaces, remote)) {
    listeners_.emplace_back(std::move(listener));
  }
  std::ranges::copy(remote, card_.remote.begin());
  card_.remote_count = remote.size();
  thread_ = std::thread([this] {
    try {
      while (serve()) {
      }
    } catch (const std::exception& error) {
      log(LogLevel::error, "this rank no longer answers the others: ", error.what());
    }
  });
}

Door::~Door() {
  eventfd_write(bell_.number(), 1);
  thread_.join();
}

void Door::answer_with(Hotline::Reporter reporter) {
  const std::scoped_lock lock(mutex_);
  reporter_ = std::move(reporter);
}

void Door::post(const Regrouping& regrouping) {
  const std::scoped_lock lock(mutex_);
  regrouping_ = regrouping;
}

News Door::heard() const {
  const std::scoped_lock lock(mutex_);
  return heard_;
}

std::vector<int> Door::take_cut_lines() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(cut_lines_, {});
}

bool Door::serve() {
  std::vector<pollfd> polls{{bell_.number(), POLLIN, 0}};
  for (const Caller& caller : callers_) polls.push_back({caller.socket.number(), POLLIN, 0});
  for (const Lifeline& listener : listeners_) {
    polls.push_back({callers_.size() < most_callers ? listener.socket().number() : -1, POLLIN, 0});
  }
  const bool all_have_spoken = std::ranges::all_of(
      callers_, [](const Caller& caller) { return caller.must_speak == for_ever; });
  poll(polls.data(), polls.size(), all_have_spoken ? -1 : 100);

  auto event = polls.begin();
  if ((event++)->revents != 0) return false;
  const auto now = Deadline::clock::now();
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    const auto listen = caller->must_speak == for_ever ? &Door::watch : &Door::hear;
    const bool keeps = (event++)->revents == 0 || (this->*listen)(*caller);
    caller = keeps && now < caller->must_speak ? std::next(caller) : callers_.erase(caller);
  }
  for (const Lifeline& listener : listeners_) {
    if ((event++)->revents == 0) continue;
    std::optional<Descriptor> socket = stream_socket::accept(listener.socket());
    // Without a descriptor to spare, the listener stays ready.
    if (!socket) std::this_thread::sleep_for(10ms);
    if (socket && socket->valid()) callers_.push_back({std::move(*socket), now + time_to_speak});
  }
  return true;
}

bool Door::hear(Caller& caller) {
  const Arrival arrival = caller.inquiry.read(caller.socket);
  if (arrival != Arrival::whole) return arrival == Arrival::partial;
  const Inquiry& inquiry = caller.inquiry.message();
  if (!is_genuine(inquiry)) return false;
  const Response response = answer(inquiry);
  stream_socket::send(caller.socket, std::as_bytes(std::span(&response, 1)), {});
  caller.must_speak = for_ever;
  return inquiry.stays;
}

// A caller that gave up before it had its answer has not asked to be watched.
bool Door::watch(Caller& caller) {
  std::byte word{};
  const auto bytes = stream_socket::receive_some(caller.socket, {&word, 1});
  if (bytes == 1) caller.is_watched = word == Lifeline::watch_me;
  if (bytes) return word != Lifeline::goodbye;
  const std::scoped_lock lock(mutex_);
  if (caller.is_watched) cut_lines_.push_back(caller.inquiry.message().caller);
  return false;
}

bool Door::is_genuine(const Inquiry& inquiry) const {
  const auto exists = [&](int rank) { return rank >= 0 && rank < ranks_; };
  return inquiry.password == card_.password && exists(inquiry.caller) && exists(inquiry.about) &&
         inquiry.news.dead < ranks_ && inquiry.news.verdict.value_or(Verdict{}).culprit < ranks_;
}

Door::Response Door::answer(const Inquiry& inquiry) {
  const std::scoped_lock lock(mutex_);
  if (!heard_.verdict) heard_.verdict = inquiry.news.verdict;
  if (heard_.dead < 0) heard_.dead = inquiry.news.dead;
  heard_.has_moved_on |= inquiry.news.has_moved_on;
  Response response{card_.countersign, reporter_ ? reporter_(inquiry.about) : Report{}};
  response.report.regrouping = regrouping_;
  return response;
}

}  // namespace weft
