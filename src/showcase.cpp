#include "src/showcase.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>

#include "src/agreement.hpp"
#include "src/log.hpp"
#include "src/unix_socket.hpp"

namespace weft {

namespace {

constexpr std::chrono::milliseconds patience{200};

/// Wakes the thread that reads an inbox. If that is full, the thread has reason enough to wake.
void ring(const Descriptor& inbox) {
  const char bell = 0;
  send(inbox.number(), &bell, sizeof(bell), MSG_NOSIGNAL);
}

}  // namespace

Showcase::Exhibit::Exhibit(Index number, int viewers, SharedMemory shared, int device,
                           std::weak_ptr<Descriptor> inbox)
    : number_(number),
      loan_(std::move(shared.memory)),
      offer_{true, shared.file.valid(), device, shared.bytes, shared.handle, loan_.ticket()},
      file_(std::move(shared.file)),
      inbox_(std::move(inbox)),
      missing_(viewers),
      unanswered_(viewers) {}

void Showcase::Exhibit::withdraw() {
  withdrawn_ = true;
  if (const auto inbox = inbox_.lock()) ring(*inbox);
}

Showcase::Showcase(Device& device, Segments& segments, Mesh& mesh)
    : device_(device),
      segments_(segments),
      place_(mesh.place()),
      unsent_(mesh.neighbours().size()) {
  Descriptor own;
  together(mesh.gatherer(), mesh.size(), [&] { std::tie(inbox_, own) = unix_socket::pair(); });
  std::vector<Descriptor> all = mesh.share(own);
  all.at(place_) = std::move(own);
  for (Descriptor& inbox : all) inboxes_.push_back(std::make_shared<Descriptor>(std::move(inbox)));
  thread_ = std::jthread([this](const std::stop_token& stop) { attend(stop); });
}

Showcase::~Showcase() {
  thread_.request_stop();
  ring(*inboxes_[place_]);
}

std::shared_ptr<Showcase::Exhibit> Showcase::show(SharedMemory shared) {
  std::unique_lock lock(mutex_);
  Index number = Segments::max_segments;
  while (exhibits_.contains(number)) ++number;
  if (number == Segments::table_rows) return nullptr;
  auto exhibit = exhibits_[number] =
      std::make_shared<Exhibit>(number, static_cast<int>(inboxes_.size()), std::move(shared),
                                device_.info().index, inboxes_[place_]);
  ring(*inboxes_[place_]);
  answered_.wait_for(lock, patience, [&] { return exhibit->unanswered_ == 0; });
  return exhibit;
}

void Showcase::attend(const std::stop_token& stop) try {
  for (await_news(); !stop.stop_requested(); await_news()) {
    device_.adopt_helper_thread();
    read_notes();
    announce_changes();
    send_notes();
    if (stop.stop_requested()) return;  // Its bell may have been read.
  }
} catch (const std::exception& error) {
  log(LogLevel::warn, "memory that a rank registers alone is staged from now on: ", error.what());
}

void Showcase::await_news() const {
  std::vector<pollfd> polls{{inbox_.number(), POLLIN, 0}};
  for (std::size_t place = 0; place < unsent_.size(); ++place) {
    if (!unsent_[place].empty()) polls.push_back({inboxes_[place]->number(), POLLOUT, 0});
  }
  poll(polls.data(), polls.size(), -1);
}

void Showcase::read_notes() {
  for (Note note{};;) {
    const auto [bytes, file] =
        unix_socket::receive(inbox_, std::as_writable_bytes(std::span(&note, 1)));
    if (bytes == 0) return;
    if (bytes != sizeof(note)) continue;
    if (note.kind == Note::look) {
      const Note::Kind answer =
          or_staged([&] { return map(note, file); }) ? Note::mapped : Note::refused;
      unsent_.at(note.place).emplace_back(Note{answer, place_, note.number, note.offer}, nullptr);
    } else if (note.kind == Note::forget) {
      mappings_.erase({note.place, note.number});
    } else {
      count_answer(note);
    }
  }
}

bool Showcase::map(const Note& note, const Descriptor& file) {
  std::shared_ptr<std::byte> memory = segments_.open(note.offer, file);
  if (!memory) return false;
  segments_.publish(note.number, note.place, std::array{memory.get()});
  mappings_[{note.place, note.number}] = std::move(memory);
  return true;
}

void Showcase::count_answer(const Note& note) {
  const std::scoped_lock lock(mutex_);
  const auto entry = exhibits_.find(note.number);
  if (entry == exhibits_.end()) return;
  Exhibit& exhibit = *entry->second;
  if (exhibit.offer_.ticket.number != note.offer.ticket.number) return;
  if (note.kind == Note::mapped) --exhibit.missing_;
  --exhibit.unanswered_;
  answered_.notify_all();
}

// Withdrawals go first, since new memory may have the address or the number of old.
void Showcase::announce_changes() {
  std::vector<Post> changes;
  std::unique_lock lock(mutex_);
  std::erase_if(exhibits_, [&](const auto& entry) {
    const bool withdrawn = entry.second->withdrawn_;
    if (withdrawn) changes.emplace_back(Note{Note::forget, place_, entry.first, {}}, nullptr);
    return withdrawn;
  });
  const bool any_withdrawn = !changes.empty();
  for (const auto& [number, exhibit] : exhibits_) {
    if (std::exchange(exhibit->offered_, true)) continue;
    changes.emplace_back(Note{Note::look, place_, number, exhibit->offer_}, exhibit);
  }
  lock.unlock();
  // Once this rank's calls have ended, its peers are done with its buffers too.
  if (any_withdrawn) device_.await_collectives();
  for (std::deque<Post>& posts : unsent_) posts.insert(posts.end(), changes.begin(), changes.end());
}

void Showcase::send_notes() {
  const Descriptor no_file;
  for (std::size_t place = 0; place < unsent_.size(); ++place) {
    for (std::deque<Post>& posts = unsent_[place]; !posts.empty(); posts.pop_front()) {
      const auto& [note, exhibit] = posts.front();
      const bool sent = unix_socket::send(*inboxes_[place], std::as_bytes(std::span(&note, 1)),
                                          exhibit ? exhibit->file_ : no_file);
      if (!sent && errno == EAGAIN) break;
    }
  }
}

}  // namespace weft
